package dev.millrace.hlo;

import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.UnaryOperator;

/**
 * Whatever decides an instruction's meaning besides its opcode, shape and operands. These are
 * values: equal attributes mean the same thing. Their lists must be immutable.
 */
public sealed interface Attributes {
  /** The computations that an instruction with these attributes calls. */
  default List<Computation> computations() {
    return switch (this) {
      case Call a -> List.of(a.callee());
      case Fusion a -> List.of(a.callee());
      case Reduce a -> List.of(a.reducer());
      case ReduceWindow a -> List.of(a.reducer());
      case SelectAndScatter a -> List.of(a.select(), a.scatter());
      case Scatter a -> List.of(a.combiner());
      case Sort a -> List.of(a.comparator());
      case While a -> List.of(a.condition(), a.body());
      case Conditional a -> a.branches();
      case CustomCall a -> a.called();
      case CollectiveReduce a -> List.of(a.reducer());
      default -> List.of();
    };
  }

  /** These attributes with each called computation replaced. */
  default Attributes mapComputations(UnaryOperator<Computation> replace) {
    return switch (this) {
      case Call a -> new Call(replace.apply(a.callee()));
      case Fusion a -> new Fusion(a.kind(), replace.apply(a.callee()));
      case Reduce a -> new Reduce(a.dimensions(), replace.apply(a.reducer()));
      case ReduceWindow a -> new ReduceWindow(a.window(), replace.apply(a.reducer()));
      case SelectAndScatter a ->
          new SelectAndScatter(a.window(), replace.apply(a.select()), replace.apply(a.scatter()));
      case Scatter a ->
          new Scatter(
              a.dimensions(), a.indicesAreSorted(), a.uniqueIndices(), replace.apply(a.combiner()));
      case Sort a -> new Sort(a.dimension(), a.stable(), replace.apply(a.comparator()));
      case While a -> new While(replace.apply(a.condition()), replace.apply(a.body()));
      case Conditional a -> new Conditional(a.branches().stream().map(replace).toList());
      case CustomCall a ->
          new CustomCall(
              a.target(), a.options(), a.called().stream().map(replace).toList(), a.shardings());
      case CollectiveReduce a ->
          new CollectiveReduce(a.participants(), a.dimensions(), replace.apply(a.reducer()));
      default -> this;
    };
  }

  /** For opcodes that take no attributes. */
  enum None implements Attributes {
    NONE
  }

  /**
   * For an {@code outfeed} that the compiler adds to offer the runtime a loop's state, before each
   * step and after the last.
   */
  enum Boundary implements Attributes {
    STEP,
    END
  }

  /** For {@code parameter}. */
  record Parameter(int number) implements Attributes {}

  /** For {@code constant}. */
  record Constant(Literal value) implements Attributes {}

  /** For {@code get-tuple-element}. */
  record TupleIndex(int index) implements Attributes {}

  /** For {@code broadcast}, {@code transpose} and {@code reverse}. */
  record Dimensions(List<Integer> dimensions) implements Attributes {}

  /** For {@code concatenate}, {@code iota}, {@code get-} and {@code set-dimension-size}. */
  record Dimension(int dimension) implements Attributes {}

  /** For {@code compare}. Signedness follows from the operands' type. */
  record Compare(Direction direction, boolean totalOrder) implements Attributes {
    public enum Direction {
      EQ,
      NE,
      LT,
      LE,
      GT,
      GE
    }
  }

  /** For {@code reduce-precision}. */
  record ReducePrecision(int exponentBits, int mantissaBits) implements Attributes {}

  /** For {@code slice}: one range per dimension. */
  record Slice(List<Range> ranges) implements Attributes {
    public record Range(long start, long limit, long stride) {}
  }

  /** For {@code dynamic-slice}. */
  record DynamicSlice(List<Long> sizes) implements Attributes {}

  /** For {@code pad}: one padding per dimension. */
  record Pad(List<Padding> paddings) implements Attributes {
    public record Padding(long low, long high, long interior) {}
  }

  /** For {@code gather}. */
  record Gather(IndexingDimensions dimensions, List<Long> sliceSizes, boolean indicesAreSorted)
      implements Attributes {}

  /** For {@code scatter}. */
  record Scatter(
      IndexingDimensions dimensions,
      boolean indicesAreSorted,
      boolean uniqueIndices,
      Computation combiner)
      implements Attributes {}

  /** For {@code dot}. */
  record Dot(
      List<Integer> lhsBatch,
      List<Integer> lhsContracting,
      List<Integer> rhsBatch,
      List<Integer> rhsContracting,
      Precision precision)
      implements Attributes {}

  /** For {@code ragged-dot}. */
  record RaggedDot(Dot dot, List<Integer> lhsRagged, List<Integer> rhsGroup)
      implements Attributes {}

  /** For {@code convolution}. The window has one entry per spatial dimension. */
  record Convolution(
      List<WindowDimension> window,
      ConvolutionDimensions dimensions,
      long featureGroups,
      long batchGroups,
      Precision precision)
      implements Attributes {}

  /** For the opcode of the same name. */
  record Reduce(List<Integer> dimensions, Computation reducer) implements Attributes {}

  /** For {@code reduce-window}. */
  record ReduceWindow(List<WindowDimension> window, Computation reducer) implements Attributes {}

  /** For {@code select-and-scatter}. */
  record SelectAndScatter(List<WindowDimension> window, Computation select, Computation scatter)
      implements Attributes {}

  /** For {@code sort}. */
  record Sort(int dimension, boolean stable, Computation comparator) implements Attributes {}

  /** For {@code topk}. */
  record TopK(long k, boolean largest) implements Attributes {}

  /** For {@code fft}. */
  record Fft(Kind kind, List<Long> lengths) implements Attributes {
    public enum Kind {
      FFT,
      IFFT,
      RFFT,
      IRFFT
    }
  }

  /** For {@code cholesky}. */
  record Cholesky(boolean lower) implements Attributes {}

  /** For {@code triangular-solve}. */
  record TriangularSolve(boolean leftSide, boolean lower, boolean unitDiagonal, Transpose transpose)
      implements Attributes {
    public enum Transpose {
      NO_TRANSPOSE,
      TRANSPOSE,
      ADJOINT
    }

    /**
     * Whether the matrix is transposed once a system from the right is put as one from the left.
     */
    public boolean transposesFromLeft() {
      return (transpose != Transpose.NO_TRANSPOSE) == leftSide;
    }
  }

  /** For the three {@code batch-norm} opcodes. */
  record BatchNorm(float epsilon, int featureIndex) implements Attributes {}

  /** For {@code rng}. */
  record Rng(Distribution distribution) implements Attributes {
    public enum Distribution {
      RNG_UNIFORM,
      RNG_NORMAL
    }
  }

  /** For {@code rng-bit-generator}. */
  record RngBits(Algorithm algorithm) implements Attributes {
    public enum Algorithm {
      RNG_DEFAULT,
      RNG_THREE_FRY,
      RNG_PHILOX
    }
  }

  /** For {@code rng-get-and-update-state}. */
  record RngState(long delta) implements Attributes {}

  /** For {@code call}, {@code map} and {@code async-start}. */
  record Call(Computation callee) implements Attributes {}

  /** For {@code fusion}. The kind, such as {@code kLoop}, does not change the value. */
  record Fusion(String kind, Computation callee) implements Attributes {}

  /** For {@code while}. */
  record While(Computation condition, Computation body) implements Attributes {}

  /** For {@code conditional}. With a {@code pred} selector, the true branch comes first. */
  record Conditional(List<Computation> branches) implements Attributes {}

  /**
   * For {@code custom-call}.
   *
   * @param shardings one for each operand if the call {@link CustomCallTarget#bordersShards}
   */
  record CustomCall(
      String target, CallOptions options, List<Computation> called, List<Sharding> shardings)
      implements Attributes {
    public CustomCall(String target, CallOptions options, List<Computation> called) {
      this(target, options, called, List.of());
    }
  }

  /**
   * For {@code all-gather}, {@code all-to-all} and {@code collective-broadcast}.
   *
   * @param dimensions the dimension that is joined or split, if there is one
   */
  record Collective(Participants participants, List<Integer> dimensions) implements Attributes {}

  /** For {@code all-reduce}, and with one dimension for {@code reduce-scatter}. */
  record CollectiveReduce(Participants participants, List<Integer> dimensions, Computation reducer)
      implements Attributes {}

  /** For {@code collective-permute}. With a channel the ids are partitions, else replicas. */
  record CollectivePermute(List<Pair> pairs, OptionalLong channel) implements Attributes {
    public record Pair(int source, int target) {}
  }

  /**
   * For {@code send} and {@code recv}, and without pairs for their {@code -done}s. On channel 0 the
   * ids are replicas, else partitions.
   */
  record Channel(long id, List<CollectivePermute.Pair> pairs) implements Attributes {
    /** What stands between the value and the token while a transfer is in flight. */
    public static final ArrayShape CONTEXT = ArrayShape.of(ElementType.U32);
  }
}
