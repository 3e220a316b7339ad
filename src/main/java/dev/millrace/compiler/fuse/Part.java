package dev.millrace.compiler.fuse;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Convolution;
import dev.millrace.compiler.kernel.ConvolutionChain;
import dev.millrace.compiler.kernel.FusedProduct;
import dev.millrace.compiler.kernel.Gemm;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.LoopAxes;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Operation;
import dev.millrace.compiler.kernel.Pipeline;
import dev.millrace.compiler.kernel.ProductOperation;
import dev.millrace.compiler.kernel.RowGroup;
import dev.millrace.compiler.kernel.Scatter;
import dev.millrace.compiler.kernel.Sort;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * One of several equal parts of an operation, cut along its outermost dimensions.
 *
 * @param extents where the part lies in each operand, up to the last that it touches
 */
record Part(Operation operation, List<Extent> extents) {
  /** Fewer rows than this do not repay reading all of a large right-hand side for each part. */
  private static final long MIN_PRODUCT_ROWS = 256;

  private static final long SMALL_MATRIX_BYTES = 256 << 10;

  /** The bytes from {@code offset}, whose axis 0 is the part, up to {@code offset + bytes}. */
  record Extent(Index offset, long bytes) {}

  static Optional<Part> of(Operation operation, long parts) {
    Index part = Index.of(new Index.Axis(0, parts));
    return switch (operation) {
      case Loop loop ->
          of(List.of(LoopAxes.simplify(loop, 0)), parts)
              .map(cut -> new Part(LoopAxes.simplify(cut.loops().getFirst(), 0), cut.extents()));
      case RowGroup group ->
          of(group.stages(), parts)
              .map(
                  cut ->
                      new Part(
                          new RowGroup(
                              group.rows() / parts,
                              cut.loops(),
                              group.firstTemporary(),
                              group.temporaryRowBytes()),
                          cut.extents()));
      case Gemm gemm -> gemm.layerStride() == 0 ? of(gemm, parts, part) : Optional.empty();
      case Convolution convolution -> of(convolution, parts, part);
      case Sort sort when sort.rows() % parts == 0 -> {
        long rows = sort.rows() / parts;
        long keyBytes = sort.keyType().isWide() ? Long.BYTES : Integer.BYTES;
        yield Optional.of(
            new Part(
                new Sort(sort.keyType(), rows, sort.length(), sort.keep()),
                List.of(
                    dense(part, rows * sort.length() * keyBytes),
                    dense(part, rows * sort.keep() * Integer.BYTES))));
      }
      case FusedProduct fused -> of(fused, parts);
      case Sort _, Scatter _, Pipeline _, ConvolutionChain _ -> Optional.empty();
    };
  }

  Extent extent(int operand) {
    return operand < extents.size() ? extents.get(operand) : new Extent(Index.ZERO, 0);
  }

  private static Extent dense(Index part, long bytes) {
    return new Extent(part.times(bytes), bytes);
  }

  private static Optional<Part> of(FusedProduct fused, long parts) {
    Part product = of(fused.product(), parts).orElse(null);
    CutLoops epilogue = of(List.of(fused.epilogue()), parts).orElse(null);
    int sums = ProductOperation.SUMS;
    if (product == null
        || epilogue == null
        || !product.extent(sums).equals(epilogue.extents().get(sums))) {
      return Optional.empty();
    }
    List<Extent> extents = new ArrayList<>(epilogue.extents());
    for (int i = 0; i < product.extents().size(); i++) {
      extents.set(i, product.extent(i));
    }
    return Optional.of(
        new Part(
            new FusedProduct((ProductOperation) product.operation(), epilogue.loops().getFirst()),
            extents));
  }

  /** Takes whole images, or any run of pixels if each is computed alone. */
  private static Optional<Part> of(Convolution whole, long parts, Index part) {
    long pixels = whole.outputPixels() / parts;
    Convolution cut;
    if (whole.isPointwise() && !whole.window().isEmpty() && whole.outputPixels() % parts == 0) {
      List<Long> sizes = new ArrayList<>(Collections.nCopies(whole.window().size() - 1, 1L));
      sizes.add(pixels);
      cut = whole.over(1, List.copyOf(sizes));
    } else if (whole.batch() % parts == 0) {
      cut = whole.over(whole.batch() / parts, whole.inputSizes());
    } else {
      return Optional.empty();
    }
    if (pixels < leastRows(whole.kernelBytes())) {
      return Optional.empty();
    }
    long inputPixels = cut.inputSizes().stream().reduce(cut.batch(), Math::multiplyExact);
    return Optional.of(
        new Part(
            cut,
            List.of(
                dense(part, inputPixels * cut.inputFeatures() * cut.inputType().bytes()),
                new Extent(Index.ZERO, 0),
                dense(part, pixels * cut.outputFeatures() * cut.outputType().bytes()))));
  }

  /**
   * Takes whole batch dimensions while they divide the parts, then a share of the next, or of m.
   */
  private static Optional<Part> of(Gemm gemm, long parts, Index part) {
    List<Gemm.Batch> left = new ArrayList<>(gemm.batches());
    left.add(new Gemm.Batch(gemm.m(), gemm.a().row(), 0, gemm.c().row()));
    Index[] offsets = {Index.ZERO, Index.ZERO, Index.ZERO};
    for (long remaining = parts; remaining > 1; ) {
      Gemm.Batch outer = left.removeFirst();
      long taken = Math.min(remaining, outer.size());
      long kept = outer.size() / taken;
      if (remaining % taken != 0
          || outer.size() % taken != 0
          || (left.isEmpty() && kept < leastRows(gemm.right().bytes(gemm.k() * gemm.n())))) {
        return Optional.empty();
      }
      remaining /= taken;
      Index position = part.quotient(remaining).remainder(taken).times(kept);
      offsets[0] = offsets[0].plus(position.times(outer.aStride()));
      offsets[1] = offsets[1].plus(position.times(gemm.right().bytes(outer.bStride())));
      offsets[2] = offsets[2].plus(position.times(outer.cStride()));
      if (kept > 1) {
        left.addFirst(new Gemm.Batch(kept, outer.aStride(), outer.bStride(), outer.cStride()));
      }
    }
    long m = left.removeLast().size();
    long a =
        span(gemm.a(), m, gemm.k())
            + left.stream().mapToLong(batch -> (batch.size() - 1) * batch.aStride()).sum();
    long b =
        (gemm.right().isPacked()
                ? gemm.right().packedElements(gemm.k(), gemm.n())
                : span(gemm.b(), gemm.k(), gemm.n()))
            + left.stream().mapToLong(batch -> (batch.size() - 1) * batch.bStride()).sum();
    long c =
        span(gemm.c(), m, gemm.n())
            + left.stream().mapToLong(batch -> (batch.size() - 1) * batch.cStride()).sum();
    int in = gemm.inputType().bytes();
    int out = gemm.outputType().bytes();
    return Optional.of(
        new Part(
            gemm.over(left, m),
            List.of(
                new Extent(offsets[0].times(in), a * in),
                new Extent(offsets[1], gemm.right().bytes(b)),
                new Extent(offsets[2].times(out), c * out))));
  }

  private static long leastRows(long rightBytes) {
    return rightBytes <= SMALL_MATRIX_BYTES ? MIN_PRODUCT_ROWS / 4 : MIN_PRODUCT_ROWS;
  }

  private static long span(Gemm.Strides strides, long rows, long columns) {
    return (rows - 1) * strides.row() + (columns - 1) * strides.column() + 1;
  }

  private record CutLoops(List<Loop> loops, List<Extent> extents) {}

  /** Loops whose parts differ only in where each operand starts. */
  private static Optional<CutLoops> of(List<Loop> loops, long parts) {
    Map<Integer, Long> strides = new HashMap<>();
    Map<Integer, Long> reaches = new HashMap<>();
    List<Loop> cut = new ArrayList<>();
    for (Loop loop : loops) {
      if (loop.parallelRank() == 0 || loop.extents().getFirst() % parts != 0) {
        return Optional.empty();
      }
      Loop split = LoopAxes.split(loop, 0, loop.extents().getFirst() / parts);
      boolean shifts = true;
      for (Node node : split.body().nodes()) {
        if (node instanceof Node.Load load) {
          shifts &=
              (!load.mayStray() || load.index().stride(0) == 0)
                  && note(load.operand(), load.storage(), load.index(), strides, reaches);
        } else if (node instanceof Node.Indexed indexed) {
          shifts &= usesOfPart(indexed.index()) == 0;
        }
      }
      for (Store store : split.writes()) {
        shifts &= note(store.operand(), store.storage(), store.index(), strides, reaches);
      }
      if (!shifts) {
        return Optional.empty();
      }
      List<Long> extents = split.extents().subList(1, split.rank());
      List<Index> oldAxes = new ArrayList<>(Index.axes(extents));
      oldAxes.addFirst(Index.ZERO);
      cut.add(
          split.reindex(extents, split.parallelRank() - 1, oldAxes).rewrite(Part::withOwnLimit));
    }
    Index part = Index.of(new Index.Axis(0, parts));
    return Optional.of(
        new CutLoops(
            cut,
            IntStream.range(
                    0, strides.keySet().stream().mapToInt(operand -> operand + 1).max().orElse(0))
                .mapToObj(
                    operand ->
                        new Extent(
                            part.times(strides.getOrDefault(operand, 0L)),
                            reaches.getOrDefault(operand, 0L)))
                .toList()));
  }

  /** A part may start anywhere in an operand, and only what it reads is sure to follow. */
  private static NodeValue withOwnLimit(BodyBuilder body, Node node) {
    return body.add(
        node instanceof Node.Load load && !load.mayStray()
            ? new Node.Load(load.operand(), load.storage(), load.index(), load.index().max() + 1)
            : node);
  }

  /** Records an access, unless the part moves it in some other way than the operand's others. */
  private static boolean note(
      int operand,
      Storage storage,
      Index index,
      Map<Integer, Long> strides,
      Map<Integer, Long> reaches) {
    long stride = index.stride(0);
    Index inPart =
        index.substitute(axis -> axis.number() == 0 ? Index.ZERO : Index.of(axis), value -> value);
    reaches.merge(operand, (inPart.max() + 1) * storage.bytes(), Math::max);
    return stride >= 0
        && usesOfPart(index) == (stride == 0 ? 0 : 1)
        && strides.computeIfAbsent(operand, _ -> stride * storage.bytes())
            == stride * storage.bytes();
  }

  private static int usesOfPart(Index index) {
    List<Index.Atom> atoms = new ArrayList<>();
    index.forEachAtom(atoms::add);
    return (int)
        atoms.stream()
            .filter(atom -> atom instanceof Index.Axis axis && axis.number() == 0)
            .count();
  }
}
