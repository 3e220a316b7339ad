package dev.millrace.runtime;

import dev.millrace.compiler.plan.Location;
import dev.millrace.compiler.plan.Register;
import dev.millrace.compiler.plan.Slot;
import dev.millrace.compiler.plan.Step;
import dev.millrace.device.Arguments;
import dev.millrace.device.ByteRange;
import dev.millrace.device.Kernel;
import dev.millrace.device.SharedDevice;
import dev.millrace.device.Stream;
import dev.millrace.eval.Evaluator;
import dev.millrace.hlo.Instruction;
import dev.millrace.runtime.collective.CollectiveCopies;
import dev.millrace.runtime.lapack.DenseSolver;
import dev.millrace.runtime.lapack.NativeLapack;
import dev.millrace.runtime.lapack.SpareMemory;
import dev.millrace.runtime.profile.KernelProbe;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;

/** What a plan works on in one replica: its compute stream, its device memory, its registers. */
final class Frame {
  private static final ArrayShape PREDICATE = ArrayShape.of(ElementType.PRED);
  private static final ArrayShape SELECTOR = ArrayShape.of(ElementType.S32);

  /** Until its run ends, a frame holds so much that its registers may have let go. */
  private static final long MAX_REUSABLE_BYTES = 32 << 20;

  private final Replica replica;
  private final SharedDevice device;
  private final Stream stream;
  private final List<Kernel> kernels;
  private final Arguments memory;
  private final ArrayLiteral[] registers;
  private final BitSet readRegisters;
  private final Evaluator evaluator;
  private final NativeLapack library;

  /** Memory of registers that nothing outside this frame refers to. */
  private final List<MemorySegment> reusable = new ArrayList<>();

  // Copies to registers are waited for only when a register is read, so several share one wait.
  private boolean registersInFlight;

  Frame(
      Replica replica,
      List<Kernel> kernels,
      Arguments memory,
      int registerCount,
      BitSet readRegisters,
      Supplier<Optional<DenseSolver>> solver) {
    this.replica = replica;
    this.kernels = kernels;
    this.memory = memory;
    device = replica.context().device();
    stream = replica.context().compute();
    registers = new ArrayLiteral[registerCount];
    this.readRegisters = readRegisters;
    evaluator = new Evaluator(replica);
    library = new NativeLapack(evaluator, solver, replica::checkpoint);
  }

  private ByteRange range(Slot slot) {
    return new ByteRange(memory.buffers().get(slot.allocation()), slot.offset(), slot.bytes());
  }

  void run(Action body) {
    body.run(this);
    settle();
    // After a failure, a call of LAPACK may still be using them.
    reusable.forEach(SpareMemory::giveBack);
    reusable.clear();
  }

  /** A loop on the host may never wait for its stream, and so would not see it fail. */
  void checkpoint() {
    replica.checkpoint();
    if (!stream.ok()) {
      settle();
    }
  }

  void launch(int region) {
    stream.launch(kernels.get(region), memory);
  }

  void launchTimed(int region, KernelProbe probe) {
    settle();
    long start = System.nanoTime();
    launch(region);
    settle();
    replica.kernelTimes().add(probe, System.nanoTime() - start);
    replica.context().noteCompute(probe.name(), start);
  }

  void copy(Step.Copy copy) {
    switch (copy.to()) {
      case Register to -> registers[to.number()] = fetch(copy.from(), copy.shape());
      case Slot to -> {
        ByteRange target = range(to);
        switch (copy.from()) {
          case Slot from -> target.copyFrom(range(from), stream);
          case Register from ->
              device.copyToDevice(stream, read(from).data(), target.buffer(), target.offset());
        }
      }
    }
  }

  void evaluate(Step.Evaluate step) {
    Iterator<ArrayLiteral> leaves = step.operands().stream().map(this::read).toList().iterator();
    List<Literal> operands = new ArrayList<>();
    for (Instruction operand : step.instruction().operands()) {
      operands.add(Literal.assemble(operand.shape(), leaves));
    }
    boolean firstIsRead =
        !step.results().isEmpty() && readRegisters.get(step.results().getFirst().number());
    List<ArrayLiteral> results =
        library.evaluate(step.instruction(), operands, firstIsRead).orElse(null);
    if (results != null) {
      results.forEach(this::noteReusable);
    } else {
      // The evaluator may keep its operands, or give them back as results.
      step.operands()
          .forEach(it -> reusable.removeIf(data -> data.address() == read(it).data().address()));
      results = evaluator.evaluate(step.instruction(), operands).leaves();
    }
    for (int i = 0; i < results.size(); i++) {
      registers[step.results().get(i).number()] = results.get(i);
    }
  }

  boolean isTrue(Location predicate) {
    return scalar(predicate, PREDICATE) != 0;
  }

  long selector(Location selector) {
    return scalar(selector, SELECTOR);
  }

  void infeed(Step.Infeed step) {
    replica.feeder().takeInto(step.instruction(), ranges(step.leaves()));
  }

  void outfeed(Step.Outfeed step) {
    replica.outfeed(step.instruction(), () -> ranges(step.leaves()));
  }

  void collective(Step.Collective step, List<Action> folds) {
    var self =
        new CollectiveCopies.Member(
            step, replica.position(), stream, this::range, operand -> folds.get(operand).run(this));
    replica.meet(step.instruction(), CollectiveCopies.Member.class, self, CollectiveCopies::queue);
  }

  private List<ByteRange> ranges(List<Slot> slots) {
    List<ByteRange> ranges = new ArrayList<>(slots.size());
    slots.forEach(slot -> ranges.add(range(slot)));
    return ranges;
  }

  private long scalar(Location location, ArrayShape shape) {
    ArrayLiteral value = location instanceof Register it ? read(it) : fetch(location, shape);
    awaitRegisters();
    return value.getLong(0);
  }

  /** The array at a location, whose bytes may still be on their way. */
  private ArrayLiteral fetch(Location location, ArrayShape shape) {
    return switch (location) {
      case Register register -> new ArrayLiteral(shape, registers[register.number()].data());
      case Slot slot -> {
        ArrayLiteral array = new ArrayLiteral(shape, SpareMemory.toOverwrite(shape.byteSize()));
        noteReusable(array);
        device.copyToHost(stream, range(slot).buffer(), slot.offset(), array.data());
        registersInFlight = true;
        yield array;
      }
    };
  }

  private void noteReusable(ArrayLiteral array) {
    long bytes = array.data().byteSize();
    if (array.data().isNative()
        && bytes + reusable.stream().mapToLong(MemorySegment::byteSize).sum()
            <= MAX_REUSABLE_BYTES) {
      reusable.add(array.data());
    }
  }

  private ArrayLiteral read(Register register) {
    awaitRegisters();
    return registers[register.number()];
  }

  private void awaitRegisters() {
    if (registersInFlight) {
      settle();
    }
  }

  private void settle() {
    replica.settle();
    registersInFlight = false;
  }
}
