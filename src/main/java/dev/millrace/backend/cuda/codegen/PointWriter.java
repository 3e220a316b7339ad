package dev.millrace.backend.cuda.codegen;

import dev.millrace.compiler.kernel.Body;
import dev.millrace.compiler.kernel.BodyCopy;
import dev.millrace.compiler.kernel.Combiner;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Store;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;

/**
 * Writes a body at the point, or the lanes of points, that the axis variables in scope name.
 *
 * @param staged expressions that stand in for loads, by node
 */
record PointWriter(
    Code code,
    Body body,
    List<KernelOperand> operands,
    Indices indices,
    ThreadPoints lanes,
    Map<Integer, String> staged) {
  PointWriter(
      Code code, Body body, List<KernelOperand> operands, Indices indices, ThreadPoints lanes) {
    this(code, body, operands, indices, lanes, Map.of());
  }

  /** Declares a lambda that folds its second half of parameters into its first. */
  static void declareFold(Code code, String name, Combiner combiner) {
    int width = combiner.results().size();
    List<String> parameters = new ArrayList<>();
    for (int n = 0; n < 2 * width; n++) {
      String type = Expressions.type(combiner.results().get(n % width).type());
      parameters.add(type + (n < width ? "& x" : " x") + n);
    }
    code.open("const auto $ = []($)", name, parameters);
    new PointWriter(code, combiner.body(), List.of(), new Indices(false), ThreadPoints.ONE)
        .values(combiner.results());
    for (int n = 0; n < width; n++) {
      code.line("x$ = $;", n, combiner.results().get(n));
    }
    code.close(";");
  }

  /** The variable of one accumulator: an array with an element for each lane. */
  static String accumulator(int reduction, int position) {
    return "a" + reduction + "_" + position;
  }

  /** The expression for the lane that is being computed. */
  String lane() {
    return lanes.count() > 1 ? "lane" : "0";
  }

  /** Declares values. There must be one lane. */
  void values(List<NodeValue> roots) {
    body.needed(roots).stream().forEach(this::declare);
  }

  void write(List<Store> stores) {
    write(stores, List.of(), () -> {});
  }

  /** Computes and writes the stores, and runs {@code use} where a lane's {@code used} is known. */
  void write(List<Store> stores, List<NodeValue> used, Runnable use) {
    List<NodeValue> roots = BodyCopy.inputsOf(stores);
    roots.addAll(used);
    BitSet needed = body.needed(roots);
    needed.stream().filter(id -> !lanes.varies(id)).forEach(this::declare);
    needed.stream().forEach(this::loadPack);
    List<Store> packed = stores.stream().filter(this::packs).toList();
    for (int n = 0; n < packed.size(); n++) {
      code.line("Pack<$, $> s$;", Expressions.type(packed.get(n).storage()), lanes.count(), n);
    }
    eachLane(
        () -> {
          needed.stream().filter(lanes::varies).forEach(this::declare);
          for (int n = 0; n < packed.size(); n++) {
            code.line("s$.lanes[lane] = $;", n, packed.get(n).value());
          }
          stores.stream()
              .filter(store -> !packs(store))
              .forEach(store -> code.line("$ = $;", element(store), store.value()));
          use.run();
        });
    for (int n = 0; n < packed.size(); n++) {
      Store store = packed.get(n);
      code.line(
          "packAt<$, $>($, $) = s$;",
          Expressions.type(store.storage()),
          lanes.count(),
          operands.get(store.operand()).pointer(),
          indices.of(store.index(), -1),
          n);
    }
  }

  void eachLane(Runnable write) {
    if (lanes.count() == 1) {
      write.run();
      return;
    }
    code.line("#pragma unroll");
    code.open("for (int lane = 0; lane < $; lane++)", lanes.count());
    write.run();
    code.close();
  }

  /** The element that a store writes, as an lvalue. */
  String element(Store store) {
    return Code.fill(
        "at<$>($, $)",
        Expressions.type(store.storage()),
        operands.get(store.operand()).pointer(),
        index(store.index()));
  }

  String element(Node.Load load) {
    return Code.fill(
        "at<$>($, $)",
        Expressions.type(load.storage()),
        operands.get(load.operand()).pointer(),
        clamped(load, index(load.index()), 1));
  }

  private boolean packs(Store store) {
    return lanes.packs(store.index(), store.storage(), operands.get(store.operand()));
  }

  private boolean packs(Node.Load load) {
    return lanes.packs(load, operands.get(load.operand()));
  }

  private void loadPack(int id) {
    if (body.nodes().get(id) instanceof Node.Load load && packs(load)) {
      code.line(
          "const auto w$ = packAt<$, $>($, $);",
          id,
          Expressions.type(load.storage()),
          lanes.count(),
          operands.get(load.operand()).pointer(),
          clamped(load, indices.of(load.index(), -1), lanes.count()));
    }
  }

  private String clamped(Node.Load load, String index, int width) {
    if (!load.mayStray()) {
      return index;
    }
    long last = Math.min(load.limit() - width, Math.max(0, load.index().max()));
    return Code.fill("minimum<$>($, $)", indices.unsigned(), index, last / width * width);
  }

  private String index(Index index) {
    return indices.of(index, lanes.axis());
  }

  private void declare(int id) {
    Node node = body.nodes().get(id);
    String value =
        switch (node) {
          case Node.Constant constant -> Expressions.constant(constant);
          case Node.Argument argument -> "x" + argument.number();
          case Node.Reduced reduced ->
              accumulator(reduced.reduction(), reduced.position()) + "[" + lane() + "]";
          case Node.Apply apply -> apply(apply);
          case Node.Rarely rarely ->
              Code.fill("$ ? $ : $", rarely.condition(), apply(rarely.slow()), rarely.otherwise());
          case Node.IndexValue indexValue -> index(indexValue.index());
          case Node.InRange(Index index, long limit) ->
              Code.fill(
                  "($)($) < $u",
                  indices.unsigned(),
                  index(index),
                  Math.min(limit, index.max() + 1));
          case Node.Load load ->
              packs(load) ? "w" + id + ".lanes[lane]" : staged.getOrDefault(id, element(load));
        };
    code.line("const $ v$ = $;", Expressions.type(node.type()), id, value);
  }

  private String apply(Node.Apply apply) {
    List<String> arguments = apply.arguments().stream().map(NodeValue::toString).toList();
    String expression = Expressions.apply(apply, arguments);
    boolean library =
        apply.op().isTranscendental() || (apply.op() == Op.REMAINDER && apply.type().isFloat());
    return library && !code.inlinesNextCall() ? "apart::" + expression : expression;
  }
}
