package dev.millrace.backend.cpu.loop;

import static dev.millrace.backend.cpu.machine.VirtualOperand.immediate;

import dev.millrace.backend.cpu.machine.FunctionBuilder;
import dev.millrace.backend.cpu.machine.MachineInstruction;
import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.machine.RegisterType;
import dev.millrace.backend.cpu.machine.VirtualOperand;
import dev.millrace.backend.cpu.select.Place;
import dev.millrace.backend.cpu.select.Scalars;
import dev.millrace.backend.cpu.task.Launcher;
import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.x86.Mnemonic;
import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Operation;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.plan.Slot;
import dev.millrace.compiler.plan.Step;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.IntFunction;

/**
 * Control flow and small kernels as one function, so that a step of a loop costs no dispatch. Every
 * turn of every loop looks at the cancel flag.
 */
final class SerialSteps {
  /** Beyond this the code outgrows the caches, and equal kernels had better share theirs. */
  private static final int MAX_STEPS = 128;

  private final Function<Operation, Optional<Shaped>> shapes;
  private final List<Integer> allocations;
  private int stepsSeen;
  private long scratchBytes;

  SerialSteps(Function<Operation, Optional<Shaped>> shapes, List<Integer> allocations) {
    this.shapes = shapes;
    this.allocations = allocations;
  }

  boolean accepts(Step step) {
    return ++stepsSeen <= MAX_STEPS
        && switch (step) {
          case Step.Launch launch -> isSmall(launch.operation());
          case Step.Copy copy -> isSmall(copying(copy));
          default -> step.blocks().stream().flatMap(List::stream).allMatch(this::accepts);
        };
  }

  /** The scratch that the accepted steps need. */
  long scratchBytes() {
    return scratchBytes;
  }

  void emit(Step step, Call call) {
    switch (step) {
      case Step.Launch launch -> launch(launch.operation(), launch.operands(), call);
      case Step.Copy copy ->
          launch(copying(copy), List.of((Slot) copy.from(), (Slot) copy.to()), call);
      case Step.Repeat repeat -> repeat(repeat, call);
      case Step.While loop -> loopWhile(loop, call);
      case Step.Conditional conditional -> branch(conditional, call);
      case Step.Evaluate _, Step.Infeed _, Step.Outfeed _, Step.Collective _ ->
          throw new IllegalArgumentException("a region cannot hold " + step);
    }
  }

  private boolean isSmall(Operation operation) {
    Optional<Shaped> shaped = shapes.apply(operation);
    shaped.ifPresent(found -> scratchBytes = Math.max(scratchBytes, found.temporaries().bytes()));
    return shaped.isPresent() && shaped.get().nanos() < Launcher.MIN_SHARED_NANOS;
  }

  private void emit(List<Step> steps, Call call) {
    steps.forEach(step -> emit(step, call));
  }

  private void launch(Operation operation, List<Slot> operands, Call call) {
    Shaped shaped = shapes.apply(operation).orElseThrow();
    IntFunction<Place> places =
        shaped.temporaries().places(operand -> place(operands.get(operand), call), call::scratch);
    for (ShapedWork routine : shaped.routines()) {
      call.code().fenced(() -> routine.emit(call.code(), places, null));
    }
  }

  private void repeat(Step.Repeat repeat, Call call) {
    FunctionBuilder code = call.code();
    Scalars scalars = new Scalars(code);
    Reg left = code.variable(scalars.constant(repeat.count()));
    code.forever(
        end -> {
          code.jumpIf(
              MachineInstruction.effect(Mnemonic.CMP, left, immediate(0)), Mnemonic.JLE, end);
          CancelCheck.emit(call.code(), call.operand(Operands.CANCEL_FLAG));
          emit(repeat.body(), call);
          code.assign(left, scalars.plus(left, -1));
        });
  }

  private void loopWhile(Step.While loop, Call call) {
    call.code()
        .forever(
            end -> {
              CancelCheck.emit(call.code(), call.operand(Operands.CANCEL_FLAG));
              emit(loop.condition(), call);
              Reg goOn = read(Mnemonic.MOVZX8, place((Slot) loop.predicate(), call), call);
              call.code()
                  .jumpIf(MachineInstruction.effect(Mnemonic.TEST, goOn, goOn), Mnemonic.JE, end);
              emit(loop.body(), call);
            });
  }

  /** The selector is read as unsigned, so a negative one is beyond the last branch too. */
  private void branch(Step.Conditional conditional, Call call) {
    Reg selected = read(Mnemonic.MOV32, place((Slot) conditional.selector(), call), call);
    List<List<Step>> branches = conditional.branches();
    for (int number = 0; number < branches.size(); number++) {
      List<Step> branch = branches.get(number);
      call.code()
          .unless(
              MachineInstruction.effect(Mnemonic.CMP, selected, immediate(number)),
              number == branches.size() - 1 ? Mnemonic.JB : Mnemonic.JNE,
              () -> emit(branch, call));
    }
  }

  private static Reg read(Mnemonic load, Place place, Call call) {
    VirtualOperand from = new Scalars(call.code()).memory(place.base(), null, 1, place.offset());
    return call.code().valueHere(MachineInstruction.of(load, RegisterType.GENERAL, from));
  }

  private Place place(Slot slot, Call call) {
    return call.operand(allocations.indexOf(slot.allocation())).plus(slot.offset());
  }

  private static Loop copying(Step.Copy copy) {
    long bytes = ((Slot) copy.from()).bytes();
    Storage storage = bytes % Integer.BYTES == 0 ? Storage.I32 : Storage.U8;
    List<Long> extents = List.of(Math.max(1, bytes / storage.bytes()));
    Index index = Index.axes(extents).getFirst();
    BodyBuilder body = new BodyBuilder();
    NodeValue value = body.add(new Node.Load(0, storage, index, extents.getFirst()));
    List<Store> stores = bytes == 0 ? List.of() : List.of(new Store(1, storage, index, value));
    return Loop.map(extents, body.build(), stores);
  }
}
