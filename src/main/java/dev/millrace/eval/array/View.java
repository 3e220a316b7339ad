package dev.millrace.eval.array;

import dev.millrace.hlo.Axes;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;

/** The elements of an array that lie at {@code offset + sum(index[d] * strides[d])}. */
public final class View {
  private final ArrayLiteral array;
  private final long offset;
  private final long[] strides;

  public View(ArrayLiteral array, long offset, long[] strides) {
    this.array = array;
    this.offset = offset;
    this.strides = strides;
  }

  public static View of(ArrayLiteral array) {
    return new View(array, 0, array.shape().strides());
  }

  /** An array with its dimensions in the given order. */
  public static ArrayLiteral transpose(ArrayLiteral array, List<Integer> order, Pacer pacer) {
    if (order.equals(Axes.range(order.size()))) {
      return array;
    }
    long[] sizes = ElementAccess.pick(ElementAccess.sizes(array.shape()), order);
    return new View(array, 0, ElementAccess.pick(array.shape().strides(), order))
        .toArray(ArrayShape.of(array.type(), sizes), pacer);
  }

  /** An array cut, or extended with zeros, at the end of each dimension. */
  public static ArrayLiteral resize(ArrayLiteral array, long[] sizes, Pacer pacer) {
    long[] common = ElementAccess.sizes(array.shape());
    if (Arrays.equals(common, sizes)) {
      return array;
    }
    Arrays.setAll(common, d -> Math.min(common[d], sizes[d]));
    ArrayLiteral result = ArrayLiteral.allocate(ArrayShape.of(array.type(), sizes));
    of(array).copyTo(of(result), common, pacer);
    return result;
  }

  /** An array cut at the end of each dimension, or repeated along one of size 1. */
  public static ArrayLiteral fit(ArrayLiteral array, long[] sizes, Pacer pacer) {
    ArrayShape shape = array.shape();
    if (Arrays.equals(ElementAccess.sizes(shape), sizes)) {
      return array;
    }
    long[] strides = shape.strides().clone();
    Arrays.setAll(strides, d -> shape.dimension(d) == 1 ? 0 : strides[d]);
    return new View(array, 0, strides).toArray(ArrayShape.of(array.type(), sizes), pacer);
  }

  /** Along one dimension, every {@code step}th element from {@code start}. */
  public View along(int dimension, long start, long step) {
    long[] stepped = strides.clone();
    stepped[dimension] *= step;
    return new View(array, offset + start * strides[dimension], stepped);
  }

  public ArrayLiteral toArray(ArrayShape shape, Pacer pacer) {
    ArrayLiteral result = ArrayLiteral.allocate(shape);
    copyTo(of(result), ElementAccess.sizes(shape), pacer);
    return result;
  }

  /** Copies the box of the given sizes that starts at index zero. */
  public void copyTo(View target, long[] sizes, Pacer pacer) {
    int last = sizes.length - 1;
    if (last < 0) {
      ElementAccess.copy(array, offset, target.array, target.offset);
      return;
    }
    Walk rows = new Walk(Arrays.copyOf(sizes, last), pacer);
    while (sizes[last] > 0 && rows.next()) {
      long from = offset + rows.offset(strides);
      long to = target.offset + rows.offset(target.strides);
      if (strides[last] == 1 && target.strides[last] == 1) {
        long bytes = array.type().bytes();
        MemorySegment.copy(
            array.data(), from * bytes, target.array.data(), to * bytes, sizes[last] * bytes);
        pacer.advance(sizes[last]);
        continue;
      }
      if (strides[last] == 0 && target.strides[last] == 1) {
        fillRow(from, target.array, to, sizes[last], pacer);
        continue;
      }
      for (long i = 0; i < sizes[last]; i++) {
        ElementAccess.copy(
            array, from + i * strides[last], target.array, to + i * target.strides[last]);
        pacer.advance(1);
      }
    }
  }

  /** Repeats one element, by copying what is already there. */
  private void fillRow(long from, ArrayLiteral target, long start, long length, Pacer pacer) {
    ElementAccess.copy(array, from, target, start);
    long bytes = array.type().bytes();
    MemorySegment row = target.data().asSlice(start * bytes, length * bytes);
    for (long done = 1; done < length; ) {
      long count = Math.min(Math.min(done, length - done), 1 << 20);
      MemorySegment.copy(row, 0, row, done * bytes, count * bytes);
      done += count;
      pacer.advance(count);
    }
  }
}
