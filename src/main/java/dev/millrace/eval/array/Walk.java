package dev.millrace.eval.array;

/** Visits every index of a box in row-major order: {@code while (walk.next()) ...}. */
public final class Walk {
  private final long[] sizes;
  private final long[] index;
  private final long count;
  private final Pacer pacer;
  private long position = -1;

  public Walk(long[] sizes, Pacer pacer) {
    this.sizes = sizes;
    this.index = new long[sizes.length];
    this.pacer = pacer;
    long product = 1;
    for (long size : sizes) {
      product *= size;
    }
    this.count = product;
  }

  /** Moves to the next index. After the last it answers false, and the walk can start again. */
  public boolean next() {
    pacer.advance(1);
    if (position >= 0) {
      for (int d = index.length - 1; d >= 0 && ++index[d] == sizes[d]; d--) {
        index[d] = 0;
      }
    }
    position = position + 1 < count ? position + 1 : -1;
    return position >= 0;
  }

  public long index(int dimension) {
    return index[dimension];
  }

  /** How many indices came before this one. */
  public long position() {
    return position;
  }

  public long offset(long[] strides) {
    long offset = 0;
    for (int d = 0; d < index.length; d++) {
      offset += index[d] * strides[d];
    }
    return offset;
  }
}
