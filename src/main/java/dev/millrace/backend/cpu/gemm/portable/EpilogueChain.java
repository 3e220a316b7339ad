package dev.millrace.backend.cpu.gemm.portable;

import static dev.millrace.backend.cpu.vector.Species.FLOATS;
import static dev.millrace.backend.cpu.vector.Species.ORDER;
import static dev.millrace.device.host.RawMemory.ALL;

import dev.millrace.backend.cpu.gemm.BandShape;
import dev.millrace.backend.cpu.gemm.MicroKernels;
import dev.millrace.backend.cpu.gemm.StripFrame;
import dev.millrace.backend.cpu.task.Scratch;
import dev.millrace.backend.cpu.vector.KernelTemplate;
import dev.millrace.backend.cpu.vector.Species;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.ProductOperation;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorOperators.Operator;
import org.jspecify.annotations.Nullable;

/**
 * An epilogue in which each operation takes the result of the one before, such as a batch norm, a
 * residual and a ReLU. A band applies it to a few strips at a time, while they are in L1.
 */
final class EpilogueChain implements MicroKernels.TileEpilogue {
  private static final KernelTemplate<VectorEpilogue.Form, EpilogueKernel> KERNELS =
      new KernelTemplate<>(MethodHandles.lookup(), VectorEpilogue.class, EpilogueKernel.class);

  /** The operand is a constant, or a load with the columns of the result. */
  private record Step(Operator op, Node operand) {}

  /** One thread's operands for a call of the kernel. */
  static final class Aim {
    final long[] addresses = new long[VectorEpilogue.MAX_STEPS];
    final MemorySegment constants =
        Arena.ofAuto().allocate((long) VectorEpilogue.MAX_STEPS * Species.BYTES, Species.BYTES);
  }

  private final List<Input> inputs = new ArrayList<>();
  private final float[] constants;
  private final int uniform;
  private final EpilogueKernel kernel;

  private EpilogueChain(List<Step> steps) {
    constants = new float[steps.size()];
    int constantSteps = 0;
    int matrix = -1;
    for (int i = 0; i < steps.size(); i++) {
      if (steps.get(i).operand() instanceof Node.Load load) {
        inputs.add(new Input(load.operand(), load.index().constant(), isMatrix(load), true));
        matrix = isMatrix(load) ? i : matrix;
      } else {
        constants[i] = value((Node.Constant) steps.get(i).operand());
        constantSteps |= 1 << i;
      }
    }
    uniform = constantSteps;
    kernel = KERNELS.of(new VectorEpilogue.Form(steps.stream().map(Step::op).toList(), matrix));
  }

  static Optional<MicroKernels.TileEpilogue> of(Loop loop) {
    Store store = loop.stores().getFirst();
    long columns = loop.extents().getLast();
    if (loop.stores().size() > 1
        || store.operand() != ProductOperation.SUMS
        || store.storage() != Storage.F32) {
      return Optional.empty();
    }
    List<Step> steps = new ArrayList<>();
    Node node = loop.body().node(store.value());
    while (node instanceof Node.Apply apply && apply.arguments().size() == 2) {
      Node left = loop.body().node(apply.arguments().getFirst());
      Node right = loop.body().node(apply.arguments().getLast());
      boolean swaps =
          isOperand(left, columns) && apply.op() != Op.SUBTRACT && apply.op() != Op.DIVIDE;
      Node operand = swaps ? left : right;
      Operator op = isOperand(operand, columns) ? operator(apply.op(), operand) : null;
      if (op == null) {
        return Optional.empty();
      }
      steps.addFirst(new Step(op, operand));
      node = swaps ? right : left;
    }
    boolean fits =
        node instanceof Node.Load sums
            && sums.operand() == ProductOperation.SUMS
            && steps.size() <= VectorEpilogue.MAX_STEPS
            && steps.stream().filter(step -> isMatrix(step.operand())).count() <= 1;
    return fits ? Optional.of(new EpilogueChain(steps)) : Optional.empty();
  }

  @Override
  public List<Input> inputs() {
    return inputs;
  }

  @Override
  public MicroKernels.Band after(BandShape band) {
    return new VectorBand(band, this);
  }

  /** The operands for one call of a band. */
  long[] aim(long frame, Scratch scratch) {
    Aim aim = scratch.onHeap(Aim.class, Aim::new);
    for (int step = 0, input = 0; step < constants.length; step++) {
      if (((uniform >> step) & 1) == 0) {
        aim.addresses[step] = StripFrame.get(frame, StripFrame.EPILOGUE + input++);
      } else {
        aim.addresses[step] = aim.constants.address() + (long) step * Species.BYTES;
        FloatVector.broadcast(FLOATS, constants[step])
            .intoMemorySegment(ALL, aim.addresses[step], ORDER);
      }
    }
    return aim.addresses;
  }

  void apply(long[] operands, long c, long cRow, int rows, int rowBytes) {
    kernel.apply(operands, uniform, c, cRow, rows, rowBytes);
  }

  private static boolean isOperand(Node node, long columns) {
    return node instanceof Node.Constant
        || (node instanceof Node.Load load
            && load.operand() != ProductOperation.SUMS
            && load.index().stride(1) == 1
            && (!isMatrix(load) || load.index().stride(0) == columns));
  }

  private static boolean isMatrix(Node node) {
    return node instanceof Node.Load load && load.index().stride(0) != 0;
  }

  /** Against a constant, one comparison settles NaN and the two zeros. */
  private static @Nullable Operator operator(Op op, Node operand) {
    float limit = operand instanceof Node.Constant constant ? value(constant) : Float.NaN;
    return switch (op) {
      case ADD -> VectorOperators.ADD;
      case SUBTRACT -> VectorOperators.SUB;
      case MULTIPLY -> VectorOperators.MUL;
      case DIVIDE -> VectorOperators.DIV;
      case MAXIMUM ->
          Float.isNaN(limit)
              ? VectorOperators.MAX
              : Float.compare(limit, 0f) == 0 ? VectorOperators.LE : VectorOperators.LT;
      case MINIMUM ->
          Float.isNaN(limit)
              ? VectorOperators.MIN
              : Float.compare(limit, -0f) == 0 ? VectorOperators.GE : VectorOperators.GT;
      default -> null;
    };
  }

  private static float value(Node.Constant constant) {
    return Float.intBitsToFloat((int) constant.bits());
  }
}
