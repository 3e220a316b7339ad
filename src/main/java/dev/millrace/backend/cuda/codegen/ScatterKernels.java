package dev.millrace.backend.cuda.codegen;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.BodyCopy;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Scatter;
import dev.millrace.compiler.kernel.Sort;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.compiler.plan.Slot;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A scatter, seen as rows of points that may collide. A thread walks a short row in order. Longer
 * rows use atomics if the order does not matter. Otherwise they are sorted by address, stably, and
 * a thread walks each run of equal addresses.
 */
final class ScatterKernels {
  private static final int THREADS = 128;
  private static final int LONGEST_WALK = 16;
  private static final int LONGEST_WALK_BEFORE_SORTING = 64;
  private static final Set<Op> COMMUTATIVE =
      EnumSet.of(Op.ADD, Op.MULTIPLY, Op.MINIMUM, Op.MAXIMUM, Op.AND, Op.OR, Op.XOR);

  private final Scatter scatter;
  private final List<Integer> rowAxes;
  private final List<Integer> collidingAxes;
  private final long rows;
  private final long length;
  private final Indices indices;

  ScatterKernels(Scatter scatter) {
    this.scatter = scatter;
    this.rowAxes =
        allAxes().stream()
            .filter(axis -> scatter.unique() || scatter.independentAxes().contains(axis))
            .toList();
    this.collidingAxes = allAxes().stream().filter(axis -> !rowAxes.contains(axis)).toList();
    this.rows = ThreadTiling.product(extents(rowAxes));
    this.length = ThreadTiling.product(extents(collidingAxes));
    this.indices =
        Indices.fitting(
            rows * length,
            Loop.map(scatter.extents(), scatter.body(), scatter.updates()).indices());
  }

  List<Command.Call> launch(ModuleSource module, List<Slot> slots) {
    KernelSource kernel = new KernelSource();
    List<KernelOperand> operands = kernel.parameters(slots, LoopKernels.written(scatter.updates()));
    Code code = kernel.code();
    List<Command.Call> calls = new ArrayList<>();
    long threads = isWalked() ? rows : rows * length;
    code.line(
        "const $ p = ($)blockIdx.x * $ + threadIdx.x;",
        indices.unsigned(),
        indices.unsigned(),
        THREADS);
    code.open(
        "if (p < $$)", threads, KernelSource.mayRunLong(work(), 1) ? " && " + kernel.goesOn() : "");
    if (isWalked()) {
      walkRow(code, operands);
    } else if (isAtomic()) {
      module.include("atomic.cuh");
      updateAtomically(code, operands);
    } else {
      Storage storage = indices.wide() ? Storage.I64 : Storage.I32;
      Slot keys = module.scratch(threads * storage.bytes());
      Slot order = module.scratch(threads * Integer.BYTES);
      List<Slot> withKeys = Stream.concat(slots.stream(), Stream.of(keys)).toList();
      calls.addAll(LoopKernels.of(module, addresses(storage, slots.size()), withKeys));
      int count = IntLimits.narrow(length, "a scatter of updates that may collide");
      Sort sort = new Sort(storage.valueType(), rows, count, count);
      calls.addAll(MergeSortKernels.of(module, sort, keys, order));
      walkRun(kernel, operands, kernel.parameter(keys, true), kernel.parameter(order, true));
    }
    code.close();
    calls.add(module.launch("scatter", kernel, Math.ceilDiv(threads, THREADS), THREADS, work()));
    return calls;
  }

  /** Whether each row is one thread's. */
  boolean isWalked() {
    return length <= (isAtomic() ? LONGEST_WALK : LONGEST_WALK_BEFORE_SORTING);
  }

  /** Writes a scatter that {@link #isWalked} for one block. */
  void writeWithin(Code code, List<KernelOperand> operands, int threads) {
    code.open("for ($ p = t; p < $; p += $)", indices.unsigned(), rows, threads);
    walkRow(code, operands);
    code.close();
  }

  double work() {
    return (double) rows * length * (scatter.body().nodes().size() + 1);
  }

  private boolean isAtomic() {
    return scatter.updates().size() == 1
        && scatter.updates().getFirst().storage().bytes() >= Integer.BYTES
        && scatter.combiner().singleOp().filter(COMMUTATIVE::contains).isPresent();
  }

  private void walkRow(Code code, List<KernelOperand> operands) {
    indices.declareAxes(code, "p", rowAxes, scatter.extents(), 1);
    code.open("for (u32 position = 0; position < $; position++)", length);
    update(code, operands);
    code.close();
  }

  private void walkRun(
      KernelSource kernel, List<KernelOperand> operands, KernelOperand keys, KernelOperand order) {
    Code code = kernel.code();
    String unsigned = indices.unsigned();
    code.line("const $ row = p / $, start = row * $;", unsigned, length, length);
    indices.declareAxes(code, "row", rowAxes, scatter.extents(), 1);
    code.line(
        "const auto address = [&]($ n) { return at<$>($, start + at<int>($, n)); };",
        unsigned,
        indices.type(),
        keys.pointer(),
        order.pointer());
    code.line("const $ mine = address(p);", indices.type());
    code.line("if (mine < 0 || (p > start && address(p - 1) == mine)) return;");
    code.open("for ($ n = p; n < start + $ && address(n) == mine; n++)", unsigned, length);
    if (KernelSource.mayRunLong(0, length)) {
      code.line(
          "if (n % $ == 0 && !($)) return;", KernelSource.STEPS_BETWEEN_CHECKS, kernel.goesOn());
    }
    code.line("const u32 position = at<int>($, n);", order.pointer());
    update(code, operands);
    code.close();
  }

  private void update(Code code, List<KernelOperand> operands) {
    indices.declareAxes(code, "position", collidingAxes, scatter.extents(), 1);
    PointWriter points = openGuarded(code, operands);
    List<Store> updates = scatter.updates();
    List<String> olds = IntStream.range(0, updates.size()).mapToObj(n -> "old" + n).toList();
    for (int n = 0; n < updates.size(); n++) {
      String type = Expressions.type(scatter.combiner().results().get(n).type());
      code.line("$ $ = $;", type, olds.get(n), points.element(updates.get(n)));
    }
    code.line("fold($, $);", olds, updates.stream().map(Store::value).toList());
    for (int n = 0; n < updates.size(); n++) {
      code.line("$ = $;", points.element(updates.get(n)), olds.get(n));
    }
    code.close();
  }

  private void updateAtomically(Code code, List<KernelOperand> operands) {
    indices.declareAxes(code, "p", allAxes(), scatter.extents(), 1);
    PointWriter points = openGuarded(code, operands);
    Store update = scatter.updates().getFirst();
    boolean sum = scatter.combiner().singleOp().orElseThrow() == Op.ADD;
    code.line(
        "$($, $, fold);",
        sum ? "addAtomically" : "foldAtomically",
        points.element(update),
        update.value());
    code.close();
  }

  private PointWriter openGuarded(Code code, List<KernelOperand> operands) {
    PointWriter.declareFold(code, "fold", scatter.combiner());
    PointWriter points = new PointWriter(code, scatter.body(), operands, indices, ThreadPoints.ONE);
    points.values(roots());
    code.open("if ($)", scatter.guard());
    return points;
  }

  /** The loop that writes each point's address, or -1 if it is skipped, row by row. */
  private Loop addresses(Storage storage, int operand) {
    List<Integer> order = Stream.concat(rowAxes.stream(), collidingAxes.stream()).toList();
    List<Long> extents = extents(order);
    List<Index> axes = Index.axes(extents);
    BodyBuilder body = new BodyBuilder();
    BodyCopy copy =
        new BodyCopy(
            scatter.body(), roots(), axis -> axes.get(order.indexOf(axis.number())), body::add);
    ValueType type = storage.valueType();
    NodeValue address =
        body.add(new Node.IndexValue(type, copy.of(scatter.updates().getFirst().index())));
    NodeValue key =
        body.apply(Op.SELECT, copy.of(scatter.guard()), address, body.integer(type, -1));
    Store store = new Store(operand, storage, Index.flatten(axes, extents), key);
    return Loop.map(extents, body.build(), List.of(store));
  }

  private List<NodeValue> roots() {
    List<NodeValue> roots = BodyCopy.inputsOf(scatter.updates());
    roots.add(scatter.guard());
    return roots;
  }

  private List<Integer> allAxes() {
    return IntStream.range(0, scatter.extents().size()).boxed().toList();
  }

  private List<Long> extents(List<Integer> axes) {
    return axes.stream().map(scatter.extents()::get).toList();
  }
}
