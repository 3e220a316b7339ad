package dev.millrace.compiler.pass;

import static dev.millrace.hlo.build.Builder.sizesOf;
import static org.assertj.core.api.Assertions.assertThatCode;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Attributes.Pad.Padding;
import dev.millrace.hlo.Attributes.Slice.Range;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Precision;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import dev.millrace.hlo.text.HloPrinter;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Integer programs that are dense in what the rules match: small dimensions, chains of movement,
 * constants and loops. {@code -Drewrites.count=N} runs more of them.
 */
class RandomRewritesTest {
  private static final List<Opcode> ARITHMETIC =
      List.of(
          Opcode.ADD,
          Opcode.SUBTRACT,
          Opcode.MULTIPLY,
          Opcode.DIVIDE,
          Opcode.REMAINDER,
          Opcode.AND,
          Opcode.OR,
          Opcode.XOR,
          Opcode.MAXIMUM,
          Opcode.SHIFT_RIGHT_LOGICAL);
  private static final List<ElementType> TYPES =
      List.of(ElementType.S32, ElementType.S8, ElementType.U8, ElementType.U64, ElementType.S64);

  private final Random random = new Random();

  @Test
  void keepTheirValues() {
    for (int seed = 0; seed < Integer.getInteger("rewrites.count", 400); seed++) {
      random.setSeed(104_729L * seed);
      HloModule module = module();
      assertThatCode(() -> Rewrites.of(module, true))
          .as("seed %d:%n%s", seed, HloPrinter.print(module))
          .doesNotThrowAnyException();
    }
  }

  private HloModule module() {
    ElementType type = any(TYPES);
    List<Shape> shapes =
        Stream.<Shape>generate(() -> ArrayShape.of(type, sizes(random.nextInt(4))))
            .limit(2)
            .toList();
    HloModule empty = Rewrites.parse("x = s32[] parameter(0)");
    return empty.withEntry(
        new Builder(new Draft(), empty.entry().root())
            .computation("main", shapes, (b, parameters) -> b.tuple(grow(b, parameters, 14, 2))));
  }

  private List<Instruction> grow(Builder b, List<Instruction> given, int steps, int depth) {
    List<Instruction> values = new ArrayList<>(given);
    for (int i = 0; i < steps; i++) {
      Instruction x = random.nextInt(4) > 0 ? values.getLast() : any(values);
      Instruction next =
          depth > 0 && random.nextInt(20) == 0 ? loop(b, x, values, depth - 1) : step(b, x, values);
      if (next.arrayShape().elementCount() < 2000 && next.arrayShape().rank() < 6) {
        values.add(next);
      }
    }
    return values.stream()
        .filter(v -> v.equals(values.getLast()) || random.nextInt(4) == 0)
        .toList();
  }

  private Instruction step(Builder b, Instruction x, List<Instruction> values) {
    List<Long> sizes = sizesOf(x);
    int rank = sizes.size();
    return switch (random.nextInt(rank == 0 ? 7 : 16)) {
      case 0, 1 -> b.apply(any(ARITHMETIC), x, like(b, x, values));
      case 2 -> b.apply(any(ARITHMETIC), like(b, x, values), x);
      case 3 ->
          b.select(
              b.compare(any(List.of(Direction.values())), x, like(b, x, values)),
              x,
              like(b, x, values));
      case 4 -> b.convert(b.convert(x, any(TYPES)), x.arrayShape().type());
      case 5 -> broadcast(b, x);
      case 6 -> random.nextBoolean() ? reshape(b, x) : like(b, x, values);
      case 7, 8 -> b.transpose(x, shuffled(Axes.range(rank)));
      case 9 -> b.reverse(x, some(rank));
      case 10 -> b.slice(x, sizes.stream().map(this::range).toList());
      case 11 -> b.concatenate(List.of(x, like(b, x, values)), random.nextInt(rank));
      case 12 ->
          b.pad(
              x,
              b.filled(ArrayShape.of(x.arrayShape().type()), 3),
              sizes.stream().map(this::padding).toList());
      case 13 -> b.sum(x, some(rank));
      case 14 -> reshape(b, x);
      default -> dot(b, x, like(b, x, values));
    };
  }

  /** Another value of the same shape. */
  private Instruction like(Builder b, Instruction x, List<Instruction> values) {
    ArrayShape shape = x.arrayShape();
    List<Integer> dropped = some(shape.rank());
    return switch (random.nextInt(5)) {
      case 0 -> b.filled(shape, random.nextInt(-1, 5));
      case 1 -> shape.rank() == 0 ? x : b.iota(shape, random.nextInt(shape.rank()));
      case 2 -> b.broadcast(b.sum(x, dropped), sizesOf(x), Axes.except(shape.rank(), dropped));
      default -> any(values.stream().filter(v -> v.shape().equals(shape)).toList());
    };
  }

  private Instruction broadcast(Builder b, Instruction x) {
    List<Long> sizes = Axes.join(sizesOf(x), sizes(random.nextInt(1, 3)));
    List<Integer> order = shuffled(Axes.range(sizes.size()));
    return b.broadcast(
        x, Axes.pick(sizes, order), Axes.inverse(order).subList(0, sizesOf(x).size()));
  }

  private Instruction reshape(Builder b, Instruction x) {
    List<Long> sizes = new ArrayList<>();
    long left = x.arrayShape().elementCount();
    for (long size : sizes(random.nextInt(4))) {
      if (left % size == 0) {
        sizes.add(size);
        left /= size;
      }
    }
    sizes.add(random.nextInt(sizes.size() + 1), left);
    return b.reshape(x, sizes);
  }

  private Instruction dot(Builder b, Instruction x, Instruction y) {
    List<Integer> paired = shuffled(some(sizesOf(x).size()));
    int split = random.nextInt(paired.size() + 1);
    List<Integer> order = shuffled(Axes.range(sizesOf(y).size()));
    List<Integer> batch = paired.subList(0, split);
    List<Integer> summed = paired.subList(split, paired.size());
    Attributes.Dot dot =
        new Attributes.Dot(
            batch,
            summed,
            Axes.positionsIn(order, batch),
            Axes.positionsIn(order, summed),
            Precision.DEFAULT);
    return b.dot(x, b.transpose(y, order), dot, x.arrayShape().type());
  }

  private Instruction loop(Builder b, Instruction x, List<Instruction> values, int depth) {
    Instruction zero = b.zeros(ArrayShape.of(x.arrayShape().type()));
    int trips = any(List.of(0, 1, 3, 9));
    return any(
        b.loop(
            List.of(zero, zero, x, like(b, x, values), any(values)),
            (inner, state) -> inner.compare(Direction.LT, state.getFirst(), trips),
            (inner, state) -> {
              List<Instruction> made = Axes.join(state, grow(inner, shuffled(state), 8, depth));
              List<Instruction> next = new ArrayList<>();
              next.add(inner.apply(Opcode.ADD, state.getFirst(), 1));
              next.add(inner.apply(Opcode.ADD, state.get(1), random.nextInt(3)));
              state.stream()
                  .skip(2)
                  .forEach(v -> next.add(random.nextInt(3) == 0 ? v : like(inner, v, made)));
              return next;
            }));
  }

  private Range range(long size) {
    long start = random.nextLong(size);
    return random.nextBoolean()
        ? new Range(0, size, 1)
        : new Range(start, random.nextLong(start, size) + 1, random.nextLong(1, 3));
  }

  private Padding padding(long size) {
    return random.nextBoolean()
        ? new Padding(0, 0, 0)
        : new Padding(
            random.nextLong(size > 1 ? -1 : 0, 2), random.nextLong(2), random.nextLong(4) / 3);
  }

  private List<Long> sizes(int rank) {
    return random.longs(rank, 1, 5).boxed().toList();
  }

  private List<Integer> some(int rank) {
    return Axes.range(rank).stream().filter(_ -> random.nextBoolean()).toList();
  }

  private <T> List<T> shuffled(List<T> values) {
    List<T> copy = new ArrayList<>(values);
    Collections.shuffle(copy, random);
    return List.copyOf(copy);
  }

  private <T> T any(List<T> values) {
    return values.get(random.nextInt(values.size()));
  }
}
