package dev.millrace.backend.cpu.portable;

import static dev.millrace.backend.cpu.portable.PointByPoint.count;
import static dev.millrace.compiler.kernel.ValueType.I32;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Combiner;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Reduction;
import dev.millrace.compiler.kernel.RowGroup;
import dev.millrace.compiler.kernel.Scatter;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.compiler.scalar.Expression;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * Makes one operation of awkward sizes and index maps, with its operands. All its numbers are small
 * integers, so that even float sums are the same in any order.
 */
final class RandomOperations {
  private static final long MAX_POINTS = Long.getLong("points", 12_000);
  private static final long[] EXTENTS = {
    1, 2, 3, 4, 5, 8, 16, 17, 33, 64, 100, 257, 384, 700, 5000, 20_001
  };
  private static final List<ElementType> TYPES =
      List.of(
          ElementType.S8,
          ElementType.U8,
          ElementType.S16,
          ElementType.U16,
          ElementType.S32,
          ElementType.S64,
          ElementType.F32,
          ElementType.F32,
          ElementType.F32,
          ElementType.F64);

  private final Random random;
  private final List<ArrayLiteral> operands = new ArrayList<>();
  private BodyBuilder body = new BodyBuilder();

  RandomOperations(long seed) {
    this.random = new Random(seed * 0x9E3779B97F4A7C15L);
  }

  List<ArrayLiteral> operands() {
    return operands;
  }

  Loop loop() {
    List<Long> extents = extents(random.nextInt(5));
    boolean reduces = random.nextBoolean();
    return loop(extents, reduces ? random.nextInt(extents.size() + 1) : extents.size(), reduces);
  }

  Loop loop(List<Long> extents, int split, boolean reduces) {
    List<Store> stores = new ArrayList<>(random.nextInt(4) == 0 ? inPlace(extents) : List.of());
    for (int n = random.nextInt(2) + (reduces || !stores.isEmpty() ? 0 : 1); n > 0; n--) {
      stores.add(store(extents, value(extents, 3)));
    }
    List<Reduction> reductions = new ArrayList<>();
    List<Store> results = new ArrayList<>();
    List<Long> parallel = extents.subList(0, split);
    for (int r = 0, count = reduces ? 1 + random.nextInt(2) : 0; r < count; r++) {
      reductions.add(reduction(extents));
      List<NodeValue> initial = reductions.getLast().initial();
      for (int n = 0; n < initial.size(); n++) {
        Expression total = add(new Node.Reduced(initial.get(n).type(), r, n)).convert(I32);
        results.add(store(parallel, total.plus(value(parallel, 1)).and(0xFFFFF)));
      }
    }
    return new Loop(extents, split, body.build(), stores, reductions, results)
        .rewrite(BodyBuilder::add);
  }

  /** A map into a temporary, its sum over each row, and a map of both. */
  RowGroup rowGroup() {
    List<Long> extents = extents(2 + random.nextInt(2));
    long rows = extents.getFirst();
    long points = count(extents);
    Index row = Index.axes(extents).getFirst();
    Index point = Index.flatten(Index.axes(extents), extents);
    NodeValue first = value(extents, 2).value();
    BodyBuilder firstBody = body;
    body = new BodyBuilder();
    Expression own = value(extents, 1);
    int output = operand(ElementType.S32, points);
    int temporary = operands.size();

    Expression mapped = add(new Node.Load(temporary, Storage.I32, point, points));
    Expression sum = add(new Node.Load(temporary + 1, Storage.I32, row, rows));
    Store last = new Store(output, Storage.I32, point, own.plus(mapped.times(sum)).value());
    Reduction total =
        new Reduction(
            Combiner.of(Op.ADD, I32), List.of(body.integer(I32, 0)), List.of(mapped.value()), true);
    Store result =
        new Store(temporary + 1, Storage.I32, row, body.add(new Node.Reduced(I32, 0, 0)));
    List<Loop> stages =
        List.of(
            Loop.map(
                extents,
                firstBody.build(),
                List.of(new Store(temporary, Storage.I32, point, first))),
            new Loop(extents, 1, body.build(), List.of(), List.of(total), List.of(result)),
            Loop.map(extents, body.build(), List.of(last)));
    return new RowGroup(
        rows,
        stages.stream().map(stage -> stage.rewrite(BodyBuilder::add)).toList(),
        temporary,
        List.of(points / rows * Integer.BYTES, (long) Integer.BYTES));
  }

  Scatter scatter() {
    List<Long> extents = extents(1 + random.nextInt(3));
    Set<Integer> independent = new HashSet<>();
    List<Long> colliding = new ArrayList<>(extents);
    List<Long> window = new ArrayList<>(extents);
    for (int axis = 0; axis < extents.size(); axis++) {
      if (random.nextBoolean()) {
        independent.add(axis);
        colliding.set(axis, 1L);
      } else {
        window.set(axis, 1L);
      }
    }
    int slots = 8;
    Index slot = dynamic(value(colliding, 1), slots);
    Index index = slot.times(count(window)).plus(Index.flatten(Index.axes(window), window));
    NodeValue guard =
        value(random.nextInt(4) == 0 ? extents : colliding, 0).and(3).isNot(0).value();
    Combiner combiner = random.nextBoolean() ? inOrder() : Combiner.of(Op.ADD, ValueType.F32);
    ValueType type = combiner.results().getFirst().type();
    NodeValue update = value(extents, 1).and(0xFF).convert(type).value();
    ElementType stored = type == I32 ? ElementType.S32 : ElementType.F32;
    int target = operand(stored, slots * count(window));
    return new Scatter(
        extents,
        independent,
        false,
        body.build(),
        guard,
        List.of(new Store(target, Storage.of(stored), index, update)),
        combiner);
  }

  private List<Long> extents(int rank) {
    List<Long> extents;
    do {
      extents = random.ints(rank, 0, EXTENTS.length).mapToObj(i -> EXTENTS[i]).toList();
    } while (count(extents) > MAX_POINTS);
    return extents;
  }

  private Reduction reduction(List<Long> extents) {
    Expression input = value(extents, 2).and(0xFF);
    NodeValue zero = input.constant(0).value();
    int kind = random.nextInt(5);
    if (kind == 0) {
      return new Reduction(inOrder(), List.of(body.integer(I32, 7)), List.of(input.value()), false);
    }
    if (kind == 1) {
      NodeValue point =
          body.add(new Node.IndexValue(I32, Index.flatten(Index.axes(extents), extents)));
      return new Reduction(lastLargest(), List.of(zero, zero), List.of(input.value(), point), true);
    }
    Expression typed =
        input.convert(pick(List.of(I32, ValueType.I64, ValueType.F32, ValueType.F64)));
    return new Reduction(
        Combiner.of(kind == 2 ? Op.MAXIMUM : Op.ADD, typed.type()),
        List.of(typed.constant(0).value()),
        List.of(typed.value()),
        true);
  }

  private static Combiner inOrder() {
    BodyBuilder code = new BodyBuilder();
    Expression result = argument(code, 0).times(3).plus(argument(code, 1));
    return new Combiner(code.build(), List.of(result.value()));
  }

  private static Combiner lastLargest() {
    BodyBuilder code = new BodyBuilder();
    List<Expression> a = IntStream.range(0, 4).mapToObj(n -> argument(code, n)).toList();
    Expression wins =
        a.get(0).is(a.get(2)).select(a.get(1).below(a.get(3)), a.get(0).below(a.get(2)));
    List<NodeValue> results =
        List.of(wins.select(a.get(2), a.get(0)).value(), wins.select(a.get(3), a.get(1)).value());
    return new Combiner(code.build(), results);
  }

  private static Expression argument(BodyBuilder code, int number) {
    return new Expression(code, code.add(new Node.Argument(I32, number)));
  }

  private Store store(List<Long> extents, Expression value) {
    ElementType type = pick(TYPES);
    List<Integer> order = new ArrayList<>(IntStream.range(0, extents.size()).boxed().toList());
    if (random.nextInt(4) == 0) {
      Collections.shuffle(order, random);
    }
    int stride = random.nextInt(8) == 0 ? 2 : 1;
    Storage storage = Storage.of(type);
    return new Store(
        operand(type, count(extents) * stride),
        storage,
        flatten(extents, order).times(stride),
        value.convert(storage.valueType()).value());
  }

  /** An {@code I32} that depends on some of the given axes. */
  private Expression value(List<Long> extents, int depth) {
    if (depth == 0) {
      return random.nextInt(8) == 0 ? add(new Node.IndexValue(I32, index(extents))) : load(extents);
    }
    Expression x = value(extents, depth - 1);
    Expression y = value(extents, random.nextInt(depth));
    return switch (random.nextInt(6)) {
      case 4 -> polynomial(x, y);
      case 5 -> chain(x, y);
      case 0 -> x.plus(y);
      case 1 -> x.xor(y).minus(x);
      case 2 -> x.below(y).select(y.times(3), x);
      default -> x.convert(ValueType.F32).minus(y.convert(ValueType.F32)).convert(I32);
    };
  }

  private Expression polynomial(Expression x, Expression y) {
    ValueType type = pick(List.of(ValueType.F32, ValueType.F64));
    Expression variable = x.and(3).convert(type);
    Expression sum = random.nextBoolean() ? variable.constant(2) : y.and(7).convert(type);
    boolean fused = random.nextBoolean();
    Expression shared = sum;
    for (int terms = random.nextInt(1, 6); terms > 0; terms--) {
      int constant = random.nextInt(-3, 4);
      sum = fused ? sum.fma(variable, constant) : variable.times(sum).plus(constant);
      shared = random.nextInt(6) == 0 ? sum : shared;
    }
    return sum.minus(shared).convert(I32);
  }

  /** Operations that each take the result of the one before, on either side. */
  private Expression chain(Expression x, Expression y) {
    ValueType type = pick(List.of(I32, ValueType.I64, ValueType.F32, ValueType.F64));
    Expression value = x.and(63).convert(type);
    for (int links = random.nextInt(1, 6); links > 0; links--) {
      Expression other = random.nextBoolean() ? y.and(7).convert(type) : value.constant(5);
      value =
          switch (random.nextInt(6)) {
            case 0 -> other.minus(value);
            case 1 -> value.minus(other);
            case 2 -> other.times(value);
            case 3 -> value.below(other).select(other, value);
            case 4 -> other.below(value).select(other, value);
            default -> value.abs();
          };
    }
    return value.convert(I32);
  }

  /** Overwrites an operand that it reads, and may store what was there elsewhere. */
  private List<Store> inPlace(List<Long> extents) {
    Index point = Index.flatten(Index.axes(extents), extents);
    int own = operand(ElementType.S32, count(extents));
    Expression old = add(new Node.Load(own, Storage.I32, point, count(extents)));
    Store replaced = new Store(own, Storage.I32, point, old.plus(value(extents, 1)).value());
    return random.nextBoolean()
        ? List.of(replaced)
        : List.of(
            replaced,
            new Store(operand(ElementType.S32, count(extents)), Storage.I32, point, old.value()));
  }

  private Expression load(List<Long> extents) {
    ElementType type = pick(TYPES);
    Index index = index(extents);
    boolean strays = random.nextInt(5) == 0;
    long limit = strays ? Math.max(1, index.max() - 3) : index.max() + 1;
    Index shifted = strays ? index.plus(-2) : index;
    Expression loaded = add(new Node.Load(operand(type, limit), Storage.of(type), shifted, limit));
    return add(new Node.InRange(shifted, limit)).select(loaded, 9).convert(I32);
  }

  private Index index(List<Long> extents) {
    List<Integer> order = new ArrayList<>(IntStream.range(0, extents.size()).boxed().toList());
    if (random.nextBoolean()) {
      order.removeIf(_ -> random.nextBoolean());
    }
    if (random.nextInt(4) == 0) {
      Collections.shuffle(order, random);
    }
    Index index = flatten(extents, order);
    Index mapped =
        switch (random.nextInt(12)) {
          case 0 -> index.times(-1);
          case 1 -> index.times(3);
          case 2 -> index.plus(-5).quotient(random.nextInt(2, 9));
          case 3 -> index.plus(-5).remainder(random.nextInt(2, 40));
          case 4 -> index.plus(dynamic(load(extents), 4).times(5));
          default -> index;
        };
    return mapped.plus(-mapped.min());
  }

  private static Index dynamic(Expression value, int choices) {
    return Index.of(new Index.Dynamic(value.and(choices - 1).value(), 0, choices - 1));
  }

  private static Index flatten(List<Long> extents, List<Integer> order) {
    return Index.flatten(
        order.stream().map(Index.axes(extents)::get).toList(),
        order.stream().map(extents::get).toList());
  }

  private int operand(ElementType type, long count) {
    ArrayShape shape = ArrayShape.of(type, count);
    operands.add(
        type.isFloat()
            ? ArrayLiteral.ofDoubles(shape, random.ints(count, -99, 99).asDoubleStream().toArray())
            : ArrayLiteral.ofLongs(shape, random.longs(count, -99, 99).toArray()));
    return operands.size() - 1;
  }

  private Expression add(Node node) {
    return new Expression(body, body.add(node));
  }

  private <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
