package dev.millrace.backend.cpu.gemm.portable;

import static dev.millrace.device.host.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import dev.millrace.backend.cpu.task.Scratch;
import dev.millrace.compiler.kernel.RightFactor;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;

/**
 * Some rows of B and a tile of C in Java arrays, one to a row. Loops that index several such rows
 * alike are the form that the JIT turns into vector code on every processor.
 */
abstract sealed class ArrayBlock {
  static final int ROWS = 64;
  static final int COLUMNS = 256;
  private static final int DEPTH = 32;

  /** Where the first row of A has its factor for each row of B. */
  final long[] factors = new long[DEPTH];

  int columns;
  int depth;
  private int rows;

  static ArrayBlock in(Scratch scratch, int elementBytes) {
    return elementBytes == Float.BYTES
        ? scratch.onHeap(Floats.class, Floats::new)
        : scratch.onHeap(Doubles.class, Doubles::new);
  }

  final void resize(int newRows, int newColumns) {
    rows = newRows;
    columns = newColumns;
  }

  /** Starts the sums from those at an address, or from zero. */
  final void start(boolean adds, long c, long cRow) {
    depth = 0;
    for (int row = 0; row < rows; row++) {
      if (adds) {
        MemorySegment.copy(ALL, element(), c + row * cRow, sums(row), 0, columns);
      } else {
        clear(row);
      }
    }
  }

  final void addRowOfB(RightFactor layout, long b, long header, long factor) {
    loadRowOfB(layout, b, header);
    factors[depth++] = factor;
  }

  final boolean isFull() {
    return depth == DEPTH;
  }

  /** Adds the products with the rows of B that it has, and forgets those. */
  final void multiply(long aRow, boolean depthwise) {
    for (int row = 0; row < rows; row++) {
      if (depthwise) {
        addPointwise(row, row * aRow);
      } else {
        addWeighted(row, row * aRow);
      }
    }
    depth = 0;
  }

  final void store(long c, long cRow) {
    for (int row = 0; row < rows; row++) {
      MemorySegment.copy(sums(row), 0, ALL, element(), c + row * cRow, columns);
    }
  }

  abstract ValueLayout element();

  abstract Object sums(int row);

  abstract void clear(int row);

  abstract void loadRowOfB(RightFactor layout, long address, long header);

  /** Each factor is one element of A. */
  abstract void addWeighted(int row, long inA);

  /** Each factor is as many elements of A as there are columns. */
  abstract void addPointwise(int row, long inA);

  private static final class Floats extends ArrayBlock {
    private final float[][] b = new float[DEPTH][COLUMNS];
    private final float[][] c = new float[ROWS][COLUMNS];
    private final float[] pixel = new float[COLUMNS];
    private final ArrayWidening widening = new ArrayWidening();

    @Override
    ValueLayout element() {
      return JAVA_FLOAT_UNALIGNED;
    }

    @Override
    Object sums(int row) {
      return c[row];
    }

    @Override
    void clear(int row) {
      Arrays.fill(c[row], 0, columns, 0);
    }

    @Override
    void loadRowOfB(RightFactor layout, long address, long header) {
      widening.read(layout, address, header, b[depth], columns);
    }

    @Override
    void addWeighted(int row, long inA) {
      float[] sums = c[row];
      int k = 0;
      for (; k + 4 <= depth; k += 4) {
        addFour(sums, inA, k);
      }
      for (; k < depth; k++) {
        float factor = ALL.get(JAVA_FLOAT_UNALIGNED, inA + factors[k]);
        float[] terms = b[k];
        for (int j = 0; j < columns; j++) {
          sums[j] += factor * terms[j];
        }
      }
    }

    @Override
    void addPointwise(int row, long inA) {
      float[] sums = c[row];
      for (int k = 0; k < depth; k++) {
        MemorySegment.copy(ALL, JAVA_FLOAT_UNALIGNED, inA + factors[k], pixel, 0, columns);
        float[] weights = b[k];
        for (int j = 0; j < columns; j++) {
          sums[j] += pixel[j] * weights[j];
        }
      }
    }

    private void addFour(float[] sums, long inA, int k) {
      float p = ALL.get(JAVA_FLOAT_UNALIGNED, inA + factors[k]);
      float q = ALL.get(JAVA_FLOAT_UNALIGNED, inA + factors[k + 1]);
      float r = ALL.get(JAVA_FLOAT_UNALIGNED, inA + factors[k + 2]);
      float s = ALL.get(JAVA_FLOAT_UNALIGNED, inA + factors[k + 3]);
      float[] w = b[k];
      float[] x = b[k + 1];
      float[] y = b[k + 2];
      float[] z = b[k + 3];
      for (int j = 0; j < columns; j++) {
        sums[j] += (p * w[j] + q * x[j]) + (r * y[j] + s * z[j]);
      }
    }
  }

  private static final class Doubles extends ArrayBlock {
    private final double[][] b = new double[DEPTH][COLUMNS];
    private final double[][] c = new double[ROWS][COLUMNS];
    private final double[] pixel = new double[COLUMNS];

    @Override
    ValueLayout element() {
      return JAVA_DOUBLE_UNALIGNED;
    }

    @Override
    Object sums(int row) {
      return c[row];
    }

    @Override
    void clear(int row) {
      Arrays.fill(c[row], 0, columns, 0);
    }

    @Override
    void loadRowOfB(RightFactor layout, long address, long header) {
      MemorySegment.copy(ALL, JAVA_DOUBLE_UNALIGNED, address, b[depth], 0, columns);
    }

    @Override
    void addWeighted(int row, long inA) {
      double[] sums = c[row];
      for (int k = 0; k < depth; k++) {
        double factor = ALL.get(JAVA_DOUBLE_UNALIGNED, inA + factors[k]);
        double[] terms = b[k];
        for (int j = 0; j < columns; j++) {
          sums[j] += factor * terms[j];
        }
      }
    }

    @Override
    void addPointwise(int row, long inA) {
      double[] sums = c[row];
      for (int k = 0; k < depth; k++) {
        MemorySegment.copy(ALL, JAVA_DOUBLE_UNALIGNED, inA + factors[k], pixel, 0, columns);
        double[] weights = b[k];
        for (int j = 0; j < columns; j++) {
          sums[j] += pixel[j] * weights[j];
        }
      }
    }
  }
}
