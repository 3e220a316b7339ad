package dev.millrace.backend.cpu.gemm;

import dev.millrace.compiler.kernel.Convolution;
import dev.millrace.compiler.kernel.Gemm;
import dev.millrace.hlo.WindowDimension;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/**
 * {@code C[batch, row, column] = sum over depth of A[batch, row, depth] * B[batch, depth, column]}.
 * C's columns are adjacent, and one stride walks all of B's depth.
 *
 * @param runs the row axes outside {@code rows}; a tile lies within one run
 */
record Contraction(
    int elementBytes,
    List<Axis> batch,
    List<Axis> runs,
    Axis rows,
    Axis columns,
    List<Axis> depth) {
  private static final int MIN_RUN = 6;

  static Contraction of(Gemm gemm) {
    int bytes = gemm.inputType().bytes();
    List<Axis> batch = new ArrayList<>();
    List<Axis> rows = new ArrayList<>();
    for (Gemm.Batch b : gemm.batches()) {
      (b.bStride() == 0 ? rows : batch)
          .add(new Axis(b.size(), b.aStride() * bytes, b.bStride() * bytes, b.cStride() * bytes));
    }
    rows.add(new Axis(gemm.m(), gemm.a().row() * bytes, 0, gemm.c().row() * bytes));
    Axis columns = new Axis(gemm.n(), 0, gemm.b().column() * bytes, bytes);
    return of(
        bytes,
        batch,
        rows,
        columns,
        List.of(new Axis(gemm.k(), gemm.a().column() * bytes, gemm.b().row() * bytes, 0)));
  }

  /** A convolution whose input, already padded and dilated, has the given spatial sizes. */
  static Contraction of(Convolution convolution, List<Long> paddedSizes) {
    int bytes = convolution.inputType().bytes();
    long groupInputs = convolution.inputFeatures() / convolution.groups();
    long groupOutputs = convolution.outputFeatures() / convolution.groups();
    long input = convolution.inputFeatures() * bytes;
    long output = convolution.outputFeatures() * bytes;
    List<Axis> rows = new ArrayList<>();
    List<Axis> depth = new ArrayList<>(List.of(new Axis(groupInputs, bytes, output, 0)));
    long kernel = output * groupInputs;
    for (int d = paddedSizes.size() - 1; d >= 0; d--) {
      WindowDimension window = convolution.window().get(d);
      long places = convolution.outputSizes().get(d);
      rows.addFirst(new Axis(places, input * window.stride(), 0, output));
      depth.addFirst(new Axis(window.size(), input * window.windowDilation(), kernel, 0));
      input *= paddedSizes.get(d);
      output *= places;
      kernel *= window.size();
    }
    rows.addFirst(new Axis(convolution.batch(), input, 0, output));
    Axis groups =
        new Axis(
            convolution.groups(), groupInputs * bytes, groupOutputs * bytes, groupOutputs * bytes);
    return of(bytes, List.of(groups), rows, new Axis(groupOutputs, 0, bytes, bytes), depth);
  }

  private static Contraction of(
      int bytes, List<Axis> batch, List<Axis> rows, Axis columns, List<Axis> depth) {
    List<Axis> runs = new ArrayList<>(Axis.merged(rows));
    Axis tiled =
        runs.getLast().size() >= MIN_RUN
            ? runs.getLast()
            : runs.stream().max(Comparator.comparingLong(Axis::size)).orElseThrow();
    runs.remove(tiled);
    return new Contraction(
        bytes, Axis.merged(batch), List.copyOf(runs), tiled, columns, Axis.merged(depth));
  }

  long rowCount() {
    return Axis.count(runs) * rows.size();
  }

  long depthCount() {
    return Axis.count(depth);
  }

  long resultElements() {
    return Axis.count(batch) * rowCount() * columns.size();
  }

  double multiplications() {
    return (double) resultElements() * (double) depthCount();
  }

  /** Whether C fills the bytes from its first element to its last. */
  boolean hasDenseResult() {
    long last = allAxes().stream().mapToLong(axis -> (axis.size() - 1) * axis.c()).sum();
    return last == (resultElements() - 1) * elementBytes;
  }

  /** The longest step that code takes within one block. */
  long longestInnerStride() {
    List<Axis> inner = new ArrayList<>(depth);
    inner.addAll(List.of(rows, columns));
    return inner.stream()
        .mapToLong(axis -> Math.max(axis.a(), Math.max(axis.b(), axis.c())))
        .max()
        .orElseThrow();
  }

  private List<Axis> allAxes() {
    List<Axis> all = new ArrayList<>(batch);
    all.addAll(runs);
    all.addAll(List.of(rows, columns));
    return all;
  }
}
