package dev.millrace.backend.cpu.gemm;

import java.util.ArrayList;
import java.util.List;

/** One loop of a contraction, and the bytes that a step along it moves in A, B and C. */
public record Axis(long size, long a, long b, long c) {
  static final Axis UNIT = new Axis(1, 0, 0, 0);

  public static long count(List<Axis> axes) {
    return axes.stream().map(Axis::size).reduce(1L, Math::multiplyExact);
  }

  /** The same walk with unit axes dropped and adjoining ones joined. At least one axis is left. */
  static List<Axis> merged(List<Axis> axes) {
    List<Axis> merged = new ArrayList<>();
    for (Axis inner : axes) {
      long n = inner.size;
      if (n == 1) {
        continue;
      }
      boolean adjoins =
          !merged.isEmpty()
              && merged
                  .getLast()
                  .equals(new Axis(merged.getLast().size, inner.a * n, inner.b * n, inner.c * n));
      merged.add(adjoins ? inner.withSize(merged.removeLast().size * n) : inner);
    }
    return merged.isEmpty() ? List.of(axes.isEmpty() ? UNIT : axes.getLast()) : List.copyOf(merged);
  }

  Axis withSize(long newSize) {
    return new Axis(newSize, a, b, c);
  }

  /** Which of the three arrays an offset is wanted for. */
  public enum Side {
    A,
    B,
    C
  }

  long stride(Side side) {
    return side == Side.A ? a : side == Side.B ? b : c;
  }

  /** The offset of the point with a row-major number. */
  public static long offset(List<Axis> axes, long point, Side side) {
    long offset = 0;
    long rest = point;
    for (int i = axes.size() - 1; i >= 0 && rest > 0; i--) {
      Axis axis = axes.get(i);
      long outer = rest < axis.size ? 0 : rest / axis.size;
      offset += (rest - outer * axis.size) * axis.stride(side);
      rest = outer;
    }
    return offset;
  }
}
