package dev.millrace.compiler.pass.linalg;

import static dev.millrace.hlo.Attributes.None.NONE;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Precision;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.Arrays;
import java.util.List;

/**
 * A batch of matrices under construction, with the notation of linear algebra. Vectors and scalars
 * are matrices too. Elementwise operations repeat any dimension of size one, as NumPy's do.
 */
record Matrices(Builder builder, Instruction array, Order order) {
  private static final List<Long> UNIT = List.of(1L, 1L, 1L);

  /** Where the batch lies among an array's three dimensions. */
  enum Order {
    BATCH_FIRST(0, 1, 2),
    /** For many small matrices: each lane of a vector then holds one of them. */
    BATCH_LAST(2, 0, 1);

    private final int batch;
    private final int row;
    private final int column;

    Order(int batch, int row, int column) {
      this.batch = batch;
      this.row = row;
      this.column = column;
    }

    private List<Integer> axes() {
      return List.of(batch, row, column);
    }

    private <T> List<T> arrange(T ofBatch, T ofRow, T ofColumn) {
      return Axes.pick(List.of(ofBatch, ofRow, ofColumn), Axes.inverse(axes()));
    }
  }

  /** One trip of {@link #repeat}. */
  interface Step {
    /** Gives the next values of the first variables. The others stay. */
    List<Matrices> at(Matrices position, List<Matrices> variables);
  }

  /** The matrices in an array's last two dimensions. */
  static Matrices of(Builder builder, Instruction array, Order order) {
    List<Long> sizes = Builder.sizesOf(array);
    int batchRank = sizes.size() - 2;
    List<Long> count = List.of(Axes.product(sizes.subList(0, batchRank)));
    Instruction flat =
        builder.reshape(array, Axes.join(count, sizes.subList(batchRank, sizes.size())));
    return new Matrices(builder, builder.transpose(flat, order.arrange(0, 1, 2)), order);
  }

  /** The entries, matrix after matrix and row after row, as an array of the given dimensions. */
  Instruction as(List<Long> sizes) {
    return builder.reshape(builder.transpose(array, order.axes()), sizes);
  }

  /** A loop over the multiples of {@code stride} below {@code limit}. */
  static List<Matrices> repeat(long limit, long stride, List<Matrices> initial, Step step) {
    Matrices first = initial.getFirst();
    Order order = first.order;
    List<Instruction> last =
        first.builder.loop(
            Axes.join(
                initial.stream().map(Matrices::array).toList(), List.of(first.integer(0).scalar())),
            (b, state) -> b.compare(Direction.LT, state.getLast(), limit),
            (b, state) -> {
              Matrices position = new Matrices(b, b.splat(state.getLast(), UNIT), order);
              List<Matrices> next = step.at(position, variables(b, state, order));
              return Axes.join(
                  next.stream().map(Matrices::array).toList(),
                  state.subList(next.size(), initial.size()),
                  List.of(b.apply(Opcode.ADD, state.getLast(), stride)));
            });
    return variables(first.builder, last, order);
  }

  private static List<Matrices> variables(Builder builder, List<Instruction> state, Order order) {
    return state.subList(0, state.size() - 1).stream()
        .map(variable -> new Matrices(builder, variable, order))
        .toList();
  }

  long rows() {
    return size(order.row);
  }

  long columns() {
    return size(order.column);
  }

  Matrices integer(long value) {
    return with(builder.filled(ArrayShape.of(ElementType.S32, UNIT), value));
  }

  /** A scalar of this type. */
  Matrices real(double value) {
    return with(builder.filledWithReal(Builder.resized(array, UNIT), value));
  }

  /** A batch as large as this one, of matrices that hold {@code entries}. */
  Matrices filled(long rows, long columns, Matrices entries) {
    return with(entries.spread(order.arrange(size(order.batch), rows, columns)));
  }

  Matrices zeros() {
    return with(builder.zeros(array.shape()));
  }

  Matrices rowNumbers() {
    return numbers(order.arrange(1L, rows(), 1L), order.row);
  }

  Matrices columnNumbers() {
    return numbers(order.arrange(1L, 1L, columns()), order.column);
  }

  Matrices rows(long start, long limit) {
    return with(builder.slice(array, order.row, start, limit));
  }

  Matrices columns(long start, long limit) {
    return with(builder.slice(array, order.column, start, limit));
  }

  Matrices rowsAt(Matrices start, long count) {
    return blockAt(start, integer(0), count, columns());
  }

  Matrices columnsAt(Matrices start, long count) {
    return blockAt(integer(0), start, rows(), count);
  }

  Matrices withRowsAt(Matrices start, Matrices rows) {
    return withBlockAt(start, integer(0), rows);
  }

  Matrices withBlockAt(Matrices row, Matrices column, Matrices block) {
    List<Instruction> operands = Axes.join(List.of(array, block.array), starts(row, column));
    return with(builder.make(Opcode.DYNAMIC_UPDATE_SLICE, array.shape(), operands, NONE));
  }

  /** The rows that a column of numbers names, which differ from matrix to matrix. */
  Matrices pickRows(Matrices numbers) {
    return pick(numbers, order.row, order.column);
  }

  /** The columns that a row of numbers names. */
  Matrices pickColumns(Matrices numbers) {
    return pick(numbers, order.column, order.row);
  }

  Matrices above(Matrices lower) {
    return with(builder.concatenate(List.of(array, lower.array), order.row));
  }

  Matrices beside(Matrices right) {
    return with(builder.concatenate(List.of(array, right.array), order.column));
  }

  Matrices transposed() {
    return with(builder.transpose(array, order.arrange(order.batch, order.column, order.row)));
  }

  Matrices transposedIf(boolean wanted) {
    return wanted ? transposed() : this;
  }

  Matrices upsideDown() {
    return with(builder.reverse(array, List.of(order.row)));
  }

  Matrices mirrored() {
    return with(builder.reverse(array, List.of(order.column)));
  }

  Matrices apply(Opcode opcode) {
    return with(builder.apply(opcode, array));
  }

  Matrices apply(Opcode opcode, Matrices right) {
    List<Long> sizes = commonSizes(this, right);
    return with(builder.apply(opcode, spread(sizes), right.spread(sizes)));
  }

  Matrices plus(Matrices right) {
    return apply(Opcode.ADD, right);
  }

  Matrices plus(long right) {
    return plus(integer(right));
  }

  Matrices minus(Matrices right) {
    return apply(Opcode.SUBTRACT, right);
  }

  /** Entry by entry; {@link #dot} is the product of matrices. */
  Matrices times(Matrices right) {
    return apply(Opcode.MULTIPLY, right);
  }

  Matrices over(Matrices right) {
    return apply(Opcode.DIVIDE, right);
  }

  Matrices and(Matrices right) {
    return apply(Opcode.AND, right);
  }

  Matrices is(Direction direction, Matrices right) {
    return is(new Attributes.Compare(direction, false), right);
  }

  Matrices is(Attributes.Compare how, Matrices right) {
    List<Long> sizes = commonSizes(this, right);
    return with(builder.compare(how, spread(sizes), right.spread(sizes)));
  }

  /** Takes entries of the first matrix where this one is true, and else of the second. */
  Matrices select(Matrices onTrue, Matrices onFalse) {
    List<Long> sizes = commonSizes(this, onTrue, onFalse);
    return with(builder.select(spread(sizes), onTrue.spread(sizes), onFalse.spread(sizes)));
  }

  /** Zero wherever the condition fails, even in place of a NaN. */
  Matrices where(Matrices condition) {
    return condition.select(this, real(0));
  }

  /** True where the row's number compares so with the column's. */
  Matrices rowToColumn(Direction direction) {
    return rowNumbers().is(direction, columnNumbers());
  }

  /** A row of the sums of the columns. */
  Matrices columnSums() {
    return reduce(order.row, Opcode.ADD, real(0));
  }

  /** A column with each row combined into one value. */
  Matrices reduceRows(Opcode combiner, Matrices initial) {
    return reduce(order.column, combiner, initial);
  }

  /** The number, from one, of the first entry of the diagonal that is true here, or else zero. */
  Matrices firstOnDiagonal() {
    Matrices none = integer(Integer.MAX_VALUE);
    Matrices first =
        and(rowToColumn(Direction.EQ))
            .select(columnNumbers().plus(1), none)
            .reduce(order.row, Opcode.MINIMUM, none)
            .reduceRows(Opcode.MINIMUM, none);
    return first.is(Direction.EQ, none).select(integer(0), first);
  }

  Matrices dot(Matrices right) {
    if (order == Order.BATCH_FIRST) {
      Attributes.Dot dot =
          new Attributes.Dot(List.of(0), List.of(2), List.of(0), List.of(1), Precision.HIGHEST);
      return with(builder.dot(array, right.array, dot, array.arrayShape().type()));
    }
    List<Long> terms = List.of(rows(), right.columns(), columns(), size(order.batch));
    Instruction products =
        builder.apply(
            Opcode.MULTIPLY,
            builder.broadcast(array, terms, List.of(0, 2, 3)),
            builder.broadcast(right.array, terms, List.of(2, 1, 3)));
    return with(builder.sum(products, List.of(2)));
  }

  private Matrices blockAt(Matrices row, Matrices column, long rows, long columns) {
    List<Long> sizes = order.arrange(size(order.batch), rows, columns);
    return with(builder.dynamicSlice(array, starts(row, column), sizes));
  }

  private List<Instruction> starts(Matrices row, Matrices column) {
    return order.arrange(integer(0).scalar(), row.scalar(), column.scalar());
  }

  private Matrices pick(Matrices numbers, int along, int across) {
    List<Long> all = Builder.sizesOf(array);
    IndexingDimensions dimensions =
        new IndexingDimensions(
            List.of(across),
            List.of(along),
            List.of(along),
            List.of(order.batch),
            List.of(order.batch),
            across);
    List<Long> window = Axes.splice(UNIT, across, List.of(size(across)));
    ArrayShape shape =
        Builder.resized(array, Axes.splice(all, along, List.of(numbers.size(along))));
    Attributes gather = new Attributes.Gather(dimensions, window, false);
    return with(builder.make(Opcode.GATHER, shape, List.of(array, numbers.array), gather));
  }

  private Matrices reduce(int axis, Opcode combiner, Matrices initial) {
    Instruction start = initial.scalar();
    Computation reducer = builder.combiner(combiner, start.arrayShape());
    Instruction reduced =
        builder.reduce(List.of(array), List.of(start), List.of(axis), reducer).getFirst();
    return with(builder.reshape(reduced, Axes.splice(Builder.sizesOf(array), axis, List.of(1L))));
  }

  private Matrices numbers(List<Long> sizes, int axis) {
    return with(builder.iota(ArrayShape.of(ElementType.S32, sizes), axis));
  }

  private static List<Long> commonSizes(Matrices... operands) {
    return Axes.range(UNIT.size()).stream()
        .map(axis -> Arrays.stream(operands).mapToLong(it -> it.size(axis)).max().orElseThrow())
        .toList();
  }

  private Instruction spread(List<Long> sizes) {
    List<Integer> kept =
        Axes.range(sizes.size()).stream().filter(axis -> size(axis) == sizes.get(axis)).toList();
    return builder.broadcast(builder.reshape(array, Axes.pick(sizes, kept)), sizes, kept);
  }

  private Instruction scalar() {
    return builder.reshape(array, List.of());
  }

  private long size(int axis) {
    return array.arrayShape().dimension(axis);
  }

  private Matrices with(Instruction other) {
    return new Matrices(builder, other, order);
  }
}
