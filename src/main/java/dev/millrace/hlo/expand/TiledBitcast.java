package dev.millrace.hlo.expand;

import static dev.millrace.hlo.Attributes.None.NONE;

import dev.millrace.hlo.Attributes.Pad.Padding;
import dev.millrace.hlo.Attributes.Slice.Range;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.IntFunction;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * A {@code bitcast} that regroups tiles, as TPU dumps have: the operand is laid out flat as it is
 * stored, and read back by the result's layout. The padding of a partial tile is zeros.
 */
final class TiledBitcast {
  private static final Pattern TILES = Pattern.compile("T((?:\\([^()]*+\\))++)");
  private static final Pattern PARENTHESES = Pattern.compile("\\(([^()]*+)\\)");
  private static final Pattern TAIL = Pattern.compile("L\\(([1-9]\\d{0,8})\\)");
  private static final Pattern ENTRY = Pattern.compile("\\*|[1-9]\\d{0,8}");
  private static final int MAX_TILES = 8;

  /** An array of these sizes, cut into tiles. The tiles follow each other, each in one piece. */
  private record Tiling(List<Long> sizes, List<Long> tile) {
    List<Long> counts() {
      return each(d -> Math.ceilDiv(sizes.get(d), tile.get(d)));
    }

    List<Long> padded() {
      return each(d -> counts().get(d) * tile.get(d));
    }

    /** Each dimension as two: which tile, and where in it. */
    List<Long> split() {
      return IntStream.range(0, 2 * tile.size())
          .mapToObj(d -> (d % 2 == 0 ? counts() : tile).get(d / 2))
          .toList();
    }

    List<Long> stored() {
      return Axes.join(counts(), tile);
    }

    /** The transposition from {@link #split} to {@link #stored}. */
    List<Integer> order() {
      int rank = tile.size();
      return IntStream.range(0, 2 * rank).mapToObj(d -> 2 * (d % rank) + d / rank).toList();
    }

    <T> List<T> each(IntFunction<T> value) {
      return IntStream.range(0, tile.size()).mapToObj(value).toList();
    }
  }

  private final Written w;
  private final Builder b;

  private TiledBitcast(Written w) {
    this.w = w;
    this.b = w.builder();
  }

  /** If not, tiles move no element, and the order of dimensions tells all. */
  static boolean regroupsTiles(List<Instruction> operands, Shape result) {
    return operands.size() == 1
        && operands.getFirst().shape() instanceof ArrayShape from
        && result instanceof ArrayShape to
        && !(tiles(from).equals(tiles(to))
            && (tiles(from).isEmpty() || from.storedDimensions().equals(to.storedDimensions())));
  }

  static Instruction expand(Written w) {
    TiledBitcast bitcast = new TiledBitcast(w);
    return bitcast.read(bitcast.store(w.arrays(1, 1).getFirst()), w.result(0));
  }

  private Instruction store(Instruction operand) {
    ArrayShape shape = operand.arrayShape();
    Instruction value = b.transpose(operand, shape.layout().majorToMinor());
    for (Tiling tiling : tilings(shape)) {
      List<Padding> paddings =
          tiling.each(d -> new Padding(0, tiling.padded().get(d) - tiling.sizes().get(d), 0));
      value = b.pad(b.reshape(value, tiling.sizes()), b.scalar(shape.type(), 0), paddings);
      value = b.transpose(b.reshape(value, tiling.split()), tiling.order());
    }
    return b.reshape(value, List.of(value.arrayShape().elementCount()));
  }

  private Instruction read(Instruction flat, ArrayShape shape) {
    List<Tiling> tilings = tilings(shape);
    ArrayShape stored =
        ArrayShape.of(
            shape.type(),
            tilings.isEmpty() ? shape.storedDimensions() : tilings.getLast().stored());
    long given = flat.arrayShape().byteSize();
    w.require(
        given == stored.byteSize(),
        "with their tiles, its operand takes %d bytes and its result %d"
            .formatted(given, stored.byteSize()));
    Instruction value = b.make(Opcode.BITCAST, stored, List.of(flat), NONE);
    for (Tiling tiling : tilings.reversed()) {
      value = b.transpose(b.reshape(value, tiling.stored()), Axes.inverse(tiling.order()));
      List<Range> unpadded = tiling.each(d -> new Range(0, tiling.sizes().get(d), 1));
      value = b.slice(b.reshape(value, tiling.padded()), unpadded);
    }
    value =
        b.transpose(
            b.reshape(value, shape.storedDimensions()),
            Axes.inverse(shape.layout().majorToMinor()));
    return b.make(Opcode.COPY, shape, List.of(value), NONE);
  }

  /** Each tile cuts the last dimensions of what the one before has left. */
  private List<Tiling> tilings(ArrayShape shape) {
    List<Tiling> tilings = new ArrayList<>();
    List<Long> sizes = new ArrayList<>(shape.storedDimensions());
    for (MatchResult tile : PARENTHESES.matcher(tiles(shape)).results().toList()) {
      List<String> entries = List.of(tile.group(1).split(",", -1));
      w.require(
          tilings.size() < MAX_TILES
              && entries.size() <= MAX_TILES
              && !entries.getLast().equals("*")
              && entries.stream().allMatch(ENTRY.asMatchPredicate()),
          "a layout has up to %1$d tiles of up to %1$d sizes, such as T(8,128)"
              .formatted(MAX_TILES));
      sizes.addAll(0, Collections.nCopies(Math.max(0, entries.size() - sizes.size()), 1L));
      List<Long> tiled = sizes.subList(sizes.size() - entries.size(), sizes.size());
      Tiling tiling =
          tiling(product(sizes.subList(0, sizes.size() - entries.size())), tiled, entries);
      tilings.add(tiling);
      tiled.clear();
      sizes.addAll(tiling.counts().subList(1, tiling.tile().size()));
      sizes.addAll(tiling.tile().subList(1, tiling.tile().size()));
    }
    Matcher tail = TAIL.matcher(shape.layout().details());
    if (tail.find()) {
      tilings.add(new Tiling(List.of(product(sizes)), List.of(Long.valueOf(tail.group(1)))));
    }
    return tilings;
  }

  /** The untiled dimensions come first, as one. A star joins a dimension to the next. */
  private static Tiling tiling(long untiled, List<Long> tiled, List<String> entries) {
    List<Long> sizes = new ArrayList<>(List.of(untiled));
    List<Long> tile = new ArrayList<>(List.of(1L));
    for (int d = 0, from = 0; d < entries.size(); d++) {
      if (!entries.get(d).equals("*")) {
        sizes.add(product(tiled.subList(from, d + 1)));
        tile.add(Long.valueOf(entries.get(d)));
        from = d + 1;
      }
    }
    return new Tiling(sizes, tile);
  }

  private static String tiles(ArrayShape shape) {
    Matcher tiles = TILES.matcher(shape.layout().details());
    return tiles.find() ? tiles.group(1) : "";
  }

  /** A shape refuses sizes whose product would overflow. */
  private static long product(List<Long> sizes) {
    return ArrayShape.of(ElementType.U8, sizes).elementCount();
  }
}
