package dev.millrace.backend.cpu.gemm.machine;

import dev.millrace.backend.cpu.gemm.MicroKernels.TileEpilogue.Input;
import dev.millrace.backend.cpu.gemm.StripFrame;
import dev.millrace.backend.cpu.x86.Address;
import dev.millrace.backend.cpu.x86.Assembler;
import dev.millrace.backend.cpu.x86.Gpr;
import dev.millrace.backend.cpu.x86.Mnemonic;
import dev.millrace.backend.cpu.x86.Operand;
import dev.millrace.backend.cpu.x86.Vec;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ProductOperation;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * An epilogue of arithmetic and bounds, such as a batch norm, a residual and a ReLU, as steps on a
 * sum's own register and the few that a tile leaves free.
 *
 * @param constants the bits of those that the first spare registers hold
 * @param inputs what is read from memory, through the frame's words from {@link
 *     StripFrame#EPILOGUE} on. The word of a matrix is its distance from C.
 */
record RegisterEpilogue(List<Integer> constants, List<Input> inputs, List<Assignment> steps) {
  private static final int SPARE_REGISTERS = 4;
  private static final int SUM = -1;

  sealed interface Source {}

  /** A spare register, or {@link #SUM}. */
  record InRegister(int number) implements Source {}

  record InMemory(int input) implements Source {}

  record Assignment(Mnemonic mnemonic, int target, List<Source> sources) {}

  /** Null if the epilogue needs more than these steps can do. */
  static @Nullable RegisterEpilogue of(Loop loop) {
    Store store = loop.stores().getFirst();
    boolean inPlace =
        loop.stores().size() == 1
            && store.operand() == ProductOperation.SUMS
            && store.storage() == Storage.F32;
    return inPlace ? new Translation(loop).of(store.value()) : null;
  }

  /** The frame's words for the inputs that are as large as C. */
  List<Integer> matrices() {
    return IntStream.range(0, inputs.size())
        .filter(i -> inputs.get(i).hasRows())
        .mapToObj(i -> StripFrame.EPILOGUE + i)
        .toList();
  }

  /** Applies the steps to one vector of a tile. */
  @FunctionalInterface
  interface Emitter {
    void apply(Vec sum, Address result, int bytesIntoTile);
  }

  /** Loads the constants. {@code columnBytes} has the distance from the block to the tile. */
  Emitter emitter(
      Assembler code, IntFunction<Vec> spare, Gpr frame, Gpr columnBytes, List<Gpr> pointers) {
    for (int i = 0; i < constants.size(); i++) {
      code.emit(Mnemonic.VBROADCASTSS, spare.apply(i), code.constantWords(constants.get(i)));
    }
    int[] held = new int[pointers.size()];
    Arrays.fill(held, -1);
    return (sum, result, bytesIntoTile) -> {
      IntFunction<Vec> register = number -> number == SUM ? sum : spare.apply(number);
      IntFunction<Address> memory =
          number -> {
            Gpr pointer = pointers.get(number % held.length);
            Input input = inputs.get(number);
            if (held[number % held.length] != number) {
              held[number % held.length] = number;
              code.emit(
                  Mnemonic.MOV,
                  pointer,
                  Address.at(frame, (long) Long.BYTES * (StripFrame.EPILOGUE + number)));
              if (input.hasColumns()) {
                code.emit(Mnemonic.ADD, pointer, input.hasRows() ? result.base() : columnBytes);
              }
            }
            return Address.at(
                pointer,
                input.hasRows() ? result.displacement() : input.hasColumns() ? bytesIntoTile : 0);
          };
      for (Assignment step : steps) {
        List<Operand> operands = new ArrayList<>(List.of(register.apply(step.target())));
        for (Source source : step.sources()) {
          operands.add(
              switch (source) {
                case InRegister(int number) -> register.apply(number);
                case InMemory(int input) -> memory.apply(input);
              });
        }
        code.emit(step.mnemonic(), operands.toArray(Operand[]::new));
      }
    };
  }

  /** Goes through a body once, giving each value a register until its last use. */
  private static final class Translation {
    private final Loop loop;
    private final List<Node> nodes;
    private final @Nullable Source[] sources;
    private final int[] lastUse;
    private final List<Integer> constants = new ArrayList<>();
    private final List<Input> inputs = new ArrayList<>();
    private final List<Assignment> steps = new ArrayList<>();
    private final BitSet taken = new BitSet();
    private int mostTaken;

    Translation(Loop loop) {
      this.loop = loop;
      this.nodes = loop.body().nodes();
      this.sources = new Source[nodes.size()];
      this.lastUse = new int[nodes.size()];
    }

    @Nullable RegisterEpilogue of(NodeValue result) {
      for (int id = 0; id < nodes.size(); id++) {
        for (NodeValue input : nodes.get(id).inputs()) {
          lastUse[input.id()] = id;
        }
        if (nodes.get(id).type() != result.type() || !place(id)) {
          return null;
        }
      }
      taken.set(0, constants.size());
      mostTaken = constants.size();
      for (int id = 0; id < nodes.size(); id++) {
        if (nodes.get(id) instanceof Node.Apply apply) {
          sources[id] = new InRegister(translate(id, apply, id == nodes.size() - 1));
        }
      }
      boolean fits =
          result.id() == nodes.size() - 1
              && !steps.isEmpty()
              && nodes.getLast() instanceof Node.Apply
              && mostTaken <= SPARE_REGISTERS
              && inputs.size() <= StripFrame.LINES - StripFrame.EPILOGUE;
      return fits
          ? new RegisterEpilogue(List.copyOf(constants), List.copyOf(inputs), List.copyOf(steps))
          : null;
    }

    /** Says where a constant or a load is, and whether the node is one that steps can do. */
    private boolean place(int id) {
      return switch (nodes.get(id)) {
        case Node.Constant constant -> {
          sources[id] = new InRegister(constants.size());
          constants.add((int) constant.bits());
          yield true;
        }
        case Node.Load load when load.operand() == ProductOperation.SUMS -> {
          sources[id] = new InRegister(SUM);
          yield true;
        }
        case Node.Load load -> {
          long row = load.index().stride(0);
          boolean hasColumns = load.index().stride(1) != 0;
          sources[id] = new InMemory(inputs.size());
          inputs.add(new Input(load.operand(), load.index().constant(), row != 0, hasColumns));
          yield row == 0 || (hasColumns && row == loop.extents().getLast());
        }
        case Node.Apply apply ->
            switch (apply.op()) {
              case ADD, SUBTRACT, MULTIPLY, DIVIDE -> true;
              case MINIMUM, MAXIMUM ->
                  nodes.get(apply.arguments().getLast().id()) instanceof Node.Constant bound
                      && !Float.isNaN(Float.intBitsToFloat((int) bound.bits()))
                      && bound.bits() != Integer.MIN_VALUE;
              default -> false;
            };
        default -> false;
      };
    }

    private int translate(int id, Node.Apply apply, boolean isLast) {
      List<NodeValue> arguments = apply.arguments();
      boolean isBound = apply.op() == Op.MINIMUM || apply.op() == Op.MAXIMUM;
      boolean commutes = apply.op() == Op.ADD || apply.op() == Op.MULTIPLY;
      // On a NaN or a tie, a bound's instruction gives its second source.
      if (isBound || (commutes && source(arguments.getFirst()) instanceof InMemory)) {
        arguments = arguments.reversed();
      }
      List<Integer> freed = new ArrayList<>();
      List<Source> pair = new ArrayList<>();
      for (NodeValue argument : arguments) {
        Source source = source(argument);
        if (source instanceof InMemory(int input)
            && (pair.isEmpty() || !inputs.get(input).hasColumns())) {
          Mnemonic load = inputs.get(input).hasColumns() ? Mnemonic.VMOVUPS : Mnemonic.VBROADCASTSS;
          freed.add(take());
          steps.add(new Assignment(load, freed.getLast(), List.of(source)));
          source = new InRegister(freed.getLast());
        } else if (source instanceof InRegister(int number)
            && lastUse[argument.id()] == id
            && !(nodes.get(argument.id()) instanceof Node.Constant)) {
          freed.add(number);
        }
        pair.add(source);
      }
      freed.stream().filter(number -> number != SUM).forEach(taken::clear);
      int target = isLast || freed.contains(SUM) ? SUM : take();
      steps.add(new Assignment(mnemonic(apply.op()), target, List.copyOf(pair)));
      if (apply.op() == Op.MAXIMUM
          && nodes.get(arguments.getFirst().id()) instanceof Node.Constant bound
          && bound.bits() == 0) {
        // The tie of the two zeros has left -0.
        steps.add(
            new Assignment(
                Mnemonic.VADDPS, target, List.of(new InRegister(target), pair.getFirst())));
      }
      return target;
    }

    private Source source(NodeValue value) {
      return Objects.requireNonNull(sources[value.id()]);
    }

    private int take() {
      int number = taken.nextClearBit(0);
      taken.set(number);
      mostTaken = Math.max(mostTaken, number + 1);
      return number;
    }

    private static Mnemonic mnemonic(Op op) {
      return switch (op) {
        case ADD -> Mnemonic.VADDPS;
        case SUBTRACT -> Mnemonic.VSUBPS;
        case MULTIPLY -> Mnemonic.VMULPS;
        case DIVIDE -> Mnemonic.VDIVPS;
        case MINIMUM -> Mnemonic.VMINPS;
        default -> Mnemonic.VMAXPS;
      };
    }
  }
}
