package dev.millrace.backend.cpu.gemm;

import static dev.millrace.backend.cpu.task.RawMemory.ALL;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import dev.millrace.backend.cpu.task.Scratch;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * A block of B and a block of C in Java arrays, one to a row. Loops that index several such rows
 * alike are the form that the JIT turns into vector code on every processor.
 */
abstract sealed class ArrayBlock {
  static final int ROWS = 64;
  static final int COLUMNS = 256;
  static final int DEPTH = 32;

  /** Where in a row of A the factor for each row of B lies. */
  final long[] factors = new long[DEPTH];

  static ArrayBlock in(Scratch scratch, int elementBytes) {
    return elementBytes == Float.BYTES
        ? scratch.onHeap(Floats.class, Floats::new)
        : scratch.onHeap(Doubles.class, Doubles::new);
  }

  abstract void clear(int rows, int columns);

  abstract void loadRowOfB(
      int k, long step, long address, RightMatrix right, long first, int columns, long factor);

  /** Adds to one row of C the rows of B, weighted by the row of A at an address. */
  abstract void addProducts(int row, long a, int depth, int columns);

  abstract void store(int row, long address, int columns);

  private static final class Floats extends ArrayBlock {
    private final float[][] b = new float[DEPTH][COLUMNS];
    private final float[][] c = new float[ROWS][COLUMNS];

    @Override
    void clear(int rows, int columns) {
      for (int row = 0; row < rows; row++) {
        Arrays.fill(c[row], 0, columns, 0);
      }
    }

    @Override
    void loadRowOfB(
        int k, long step, long address, RightMatrix right, long first, int columns, long factor) {
      factors[k] = factor;
      if (!right.isPacked() && !right.isNarrow() && right.hasAdjacentColumns()) {
        MemorySegment.copy(
            ALL, JAVA_FLOAT_UNALIGNED, address + right.offset(first), b[k], 0, columns);
        return;
      }
      for (int j = 0; j < columns; j++) {
        b[k][j] = right.read(address, step, first + j);
      }
    }

    @Override
    void addProducts(int row, long a, int depth, int columns) {
      float[] sums = c[row];
      int k = 0;
      for (; k + 4 <= depth; k += 4) {
        add(
            sums,
            columns,
            factor(a, k),
            b[k],
            factor(a, k + 1),
            b[k + 1],
            factor(a, k + 2),
            b[k + 2],
            factor(a, k + 3),
            b[k + 3]);
      }
      for (; k < depth; k++) {
        float factor = factor(a, k);
        float[] terms = b[k];
        for (int j = 0; j < columns; j++) {
          sums[j] += factor * terms[j];
        }
      }
    }

    private static void add(
        float[] sums,
        int columns,
        float p,
        float[] w,
        float q,
        float[] x,
        float r,
        float[] y,
        float s,
        float[] z) {
      for (int j = 0; j < columns; j++) {
        sums[j] += (p * w[j] + q * x[j]) + (r * y[j] + s * z[j]);
      }
    }

    private float factor(long a, int k) {
      return ALL.get(JAVA_FLOAT_UNALIGNED, a + factors[k]);
    }

    @Override
    void store(int row, long address, int columns) {
      MemorySegment.copy(c[row], 0, ALL, JAVA_FLOAT_UNALIGNED, address, columns);
    }
  }

  private static final class Doubles extends ArrayBlock {
    private final double[][] b = new double[DEPTH][COLUMNS];
    private final double[][] c = new double[ROWS][COLUMNS];

    @Override
    void clear(int rows, int columns) {
      for (int row = 0; row < rows; row++) {
        Arrays.fill(c[row], 0, columns, 0);
      }
    }

    @Override
    void loadRowOfB(
        int k, long step, long address, RightMatrix right, long first, int columns, long factor) {
      factors[k] = factor;
      for (int j = 0; j < columns; j++) {
        b[k][j] = ALL.get(JAVA_DOUBLE_UNALIGNED, address + right.offset(first + j));
      }
    }

    @Override
    void addProducts(int row, long a, int depth, int columns) {
      double[] sums = c[row];
      for (int k = 0; k < depth; k++) {
        double factor = ALL.get(JAVA_DOUBLE_UNALIGNED, a + factors[k]);
        double[] terms = b[k];
        for (int j = 0; j < columns; j++) {
          sums[j] += factor * terms[j];
        }
      }
    }

    @Override
    void store(int row, long address, int columns) {
      MemorySegment.copy(c[row], 0, ALL, JAVA_DOUBLE_UNALIGNED, address, columns);
    }
  }
}
