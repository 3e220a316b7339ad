package dev.millrace.backend.cpu.gemm;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.compiler.kernel.Convolution;
import dev.millrace.compiler.kernel.Gemm;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.device.host.RawMemory;
import dev.millrace.hlo.WindowDimension;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/**
 * {@code C[batch, row, column] = sum over depth of A[batch, row, depth] * B[batch, depth, column]}.
 * C's columns are adjacent, and one stride walks all of B's depth. If it is depthwise, A has a
 * column for each of C's.
 *
 * @param runs the row axes outside {@code rows}; a tile lies within one run
 * @param columns says nothing of B, whose columns {@code right} places
 * @param byLines whether each step of the first depth axis adds a line's address to A's
 * @param layerBytes as {@link Gemm#layerStride}
 * @param symmetric whether C is, so that only half of it needs to be computed
 */
public record Contraction(
    int elementBytes,
    List<Axis> batch,
    List<Axis> runs,
    Axis rows,
    Axis columns,
    List<Axis> depth,
    RightMatrix right,
    boolean byLines,
    long layerBytes,
    boolean symmetric) {
  private static final int MIN_RUN = 6;

  static Contraction of(Gemm gemm) {
    int bytes = gemm.inputType().bytes();
    RightFactor right = gemm.right();
    List<Axis> batch = new ArrayList<>();
    List<Axis> rows = new ArrayList<>();
    for (Gemm.Batch b : gemm.batches()) {
      (b.bStride() == 0 ? rows : batch)
          .add(
              new Axis(
                  b.size(), b.aStride() * bytes, right.bytes(b.bStride()), b.cStride() * bytes));
    }
    rows.add(new Axis(gemm.m(), gemm.a().row() * bytes, 0, gemm.c().row() * bytes));
    long group = right.isScaled() ? right.groupRows() : gemm.k();
    Axis step = new Axis(group, gemm.a().column() * bytes, right.bytes(gemm.b().row()), 0);
    Axis groups =
        new Axis(gemm.k() / group, step.a() * group, step.b() * (group + right.headerRows()), 0);
    Contraction plain =
        of(
            bytes,
            batch,
            rows,
            new Axis(gemm.n(), 0, 0, bytes),
            List.of(groups, step),
            RightMatrix.of(right, gemm.k(), gemm.n() == 1 ? 1 : gemm.b().column()));
    return new Contraction(
        bytes,
        plain.batch,
        plain.runs,
        plain.rows,
        plain.columns,
        plain.depth,
        plain.right,
        false,
        right.bytes(gemm.layerStride()),
        gemm.symmetric() && plain.rowCount() == gemm.n());
  }

  /** A convolution whose input, already padded and dilated, has the given spatial sizes. */
  static Contraction of(Convolution convolution, List<Long> paddedSizes) {
    boolean depthwise = convolution.isDepthwise();
    int bytes = convolution.inputType().bytes();
    long groupInputs = convolution.inputFeatures() / convolution.groups();
    long groupOutputs = convolution.outputFeatures() / convolution.groups();
    long input = convolution.inputFeatures() * bytes;
    long output = convolution.outputFeatures() * bytes;
    RightFactor right = convolution.right();
    long kernel =
        right.bytes(right.isPacked() ? right.panelColumns() : convolution.outputFeatures());
    List<Axis> rows = new ArrayList<>();
    List<Axis> depth = new ArrayList<>(List.of(new Axis(groupInputs, bytes, kernel, 0)));
    kernel *= groupInputs;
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
    return of(
        bytes,
        depthwise ? List.of() : List.of(groups),
        rows,
        depthwise ? groups : new Axis(groupOutputs, 0, 0, bytes),
        depth,
        RightMatrix.of(right, convolution.depth(), 1));
  }

  /** One line of a convolution's result, from padded lines of its input. */
  static Contraction ofLine(Convolution convolution) {
    long pixel = convolution.inputFeatures() * Float.BYTES;
    long features = convolution.inputFeatures() / convolution.groups();
    RightFactor right = convolution.right();
    long kernel =
        right.bytes(right.isPacked() ? right.panelColumns() : convolution.outputFeatures());
    WindowDimension across = convolution.window().getLast();
    List<Axis> depth =
        new ArrayList<>(
            Axis.merged(
                List.of(
                    new Axis(across.size(), pixel * across.windowDilation(), kernel * features, 0),
                    new Axis(features, Float.BYTES, kernel, 0))));
    long lines = convolution.window().getFirst().size();
    if (lines > 1) {
      depth.addFirst(new Axis(lines, 0, kernel * features * across.size(), 0));
    }
    return new Contraction(
        Float.BYTES,
        List.of(),
        List.of(),
        new Axis(
            convolution.outputSizes().getLast(),
            pixel * across.stride(),
            0,
            convolution.outputFeatures() * Float.BYTES),
        new Axis(
            convolution.outputFeatures(),
            convolution.isDepthwise() ? Float.BYTES : 0,
            0,
            Float.BYTES),
        List.copyOf(depth),
        RightMatrix.of(right, convolution.depth(), 1),
        lines > 1,
        0,
        false);
  }

  static Contraction of(
      int bytes,
      List<Axis> batch,
      List<Axis> rows,
      Axis columns,
      List<Axis> depth,
      RightMatrix right) {
    List<Axis> runs = new ArrayList<>(Axis.merged(rows));
    Axis tiled =
        runs.getLast().size() >= MIN_RUN
            ? runs.getLast()
            : runs.stream().max(Comparator.comparingLong(Axis::size)).orElseThrow();
    runs.remove(tiled);
    return new Contraction(
        bytes,
        Axis.merged(batch),
        List.copyOf(runs),
        tiled,
        columns,
        Axis.merged(depth),
        right,
        false,
        0,
        false);
  }

  /** A part of one run. */
  public Contraction part(
      long rowCount, long columnCount, List<Axis> partDepth, RightMatrix partRight) {
    return new Contraction(
        elementBytes,
        List.of(),
        List.of(),
        rows.withSize(rowCount),
        columns.withSize(columnCount),
        List.copyOf(partDepth),
        partRight,
        byLines,
        0,
        false);
  }

  long startOfB(Operands operands, int operand) {
    long layer =
        layerBytes == 0 ? 0 : RawMemory.ALL.get(JAVA_INT_UNALIGNED, operands.address(Gemm.LAYER));
    return operands.address(operand) + layer * layerBytes;
  }

  public boolean isDepthwise() {
    return columns.a() != 0;
  }

  long rowCount() {
    return Axis.count(runs) * rows.size();
  }

  public long depthCount() {
    return Axis.count(depth);
  }

  long resultElements() {
    return Axis.count(batch) * rowCount() * columns.size();
  }

  double multiplications() {
    return (double) resultElements() * (double) depthCount();
  }

  /** The bytes of one matrix of B. */
  long rightBytes() {
    return right.layout().bytes(depthCount() * columns.size());
  }

  /** Whether C fills the bytes from its first element to its last. */
  boolean hasDenseResult() {
    long last = allAxes().stream().mapToLong(axis -> (axis.size() - 1) * axis.c()).sum();
    return last == (resultElements() - 1) * elementBytes;
  }

  /** The longest step that code takes within one block. */
  public long longestInnerStride() {
    List<Axis> inner = new ArrayList<>(depth);
    inner.addAll(List.of(rows, columns));
    return inner.stream()
        .mapToLong(axis -> Math.max(axis.a(), Math.max(axis.b(), axis.c())))
        .reduce(right.isPacked() ? 0 : right.step(), Math::max);
  }

  private List<Axis> allAxes() {
    List<Axis> all = new ArrayList<>(batch);
    all.addAll(runs);
    all.addAll(List.of(rows, columns));
    return all;
  }
}
