package dev.millrace.compiler.kernel;

import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;

/** Prints an operation for people to read. Nothing in it comes from the user's text. */
public final class OperationText {
  private OperationText() {}

  public static String kind(Operation operation) {
    return switch (operation) {
      case Loop loop -> loop.reductions().isEmpty() ? "loop" : "reduce";
      case RowGroup _ -> "rows";
      case Pipeline pipeline ->
          pipeline.stages().stream()
              .map(stage -> kind(stage.operation()))
              .collect(Collectors.joining("+"));
      case Scatter _ -> "scatter";
      case Gemm _ -> "gemm";
      case Convolution convolution ->
          convolution.winograd().isPresent() ? "winograd" : "convolution";
      case FusedProduct fused -> kind(fused.product());
      case ConvolutionChain chain ->
          chain.links().stream()
              .map(link -> kind(link.convolution()))
              .collect(Collectors.joining("+"));
      case Sort _ -> "sort";
    };
  }

  public static String of(Operation operation) {
    StringBuilder text = new StringBuilder();
    switch (operation) {
      case Loop loop -> append(text, loop);
      case RowGroup group -> {
        text.append(
            "rows %d, temporaries from $%d of %s bytes a row\n"
                .formatted(group.rows(), group.firstTemporary(), group.temporaryRowBytes()));
        group.stages().forEach(stage -> text.append(of(stage).indent(2)));
      }
      case Pipeline pipeline -> {
        text.append(
            "parts %d, temporaries from $%d of %s bytes\n"
                .formatted(pipeline.parts(), pipeline.firstTemporary(), pipeline.temporaryBytes()));
        for (Pipeline.Stage stage : pipeline.stages()) {
          text.append(
              stage.operands().stream()
                  .map(at -> "$" + at.operand() + " + " + at.offset())
                  .collect(Collectors.joining(", ", "  on ", "\n")));
          text.append(of(stage.operation()).indent(4));
        }
      }
      case Scatter scatter -> {
        text.append("scatter %s where %s\n".formatted(scatter.extents(), scatter.guard()));
        append(text, scatter.body());
        append(text, scatter.updates(), "<- " + name(scatter.combiner()));
      }
      case FusedProduct fused ->
          text.append(of(fused.product())).append(("then " + of(fused.epilogue())).indent(2));
      case ConvolutionChain chain -> {
        text.append("line by line\n");
        for (ConvolutionChain.Link link : chain.links()) {
          text.append("  on ").append(link.operands()).append('\n');
          text.append(of(link.operation()).indent(4));
        }
      }
      case ProductOperation _, Sort _ -> text.append(operation).append('\n');
    }
    return text.toString();
  }

  private static void append(StringBuilder text, Loop loop) {
    text.append("loop ").append(loop.extents().subList(0, loop.parallelRank()));
    if (!loop.reductions().isEmpty()) {
      text.append(" reduce ").append(loop.extents().subList(loop.parallelRank(), loop.rank()));
    }
    append(text.append('\n'), loop.body());
    append(text, loop.stores(), "=");
    for (int r = 0; r < loop.reductions().size(); r++) {
      Reduction reduction = loop.reductions().get(r);
      text.append(
          "  r%d = %s %s from %s%s\n"
              .formatted(
                  r,
                  name(reduction.combiner()),
                  reduction.inputs(),
                  reduction.initial(),
                  reduction.reorderable() ? "" : " in order"));
    }
    append(text, loop.results(), "=");
  }

  private static void append(StringBuilder text, List<Store> stores, String assignment) {
    stores.forEach(
        store ->
            text.append(
                "  $%d[%s] %s %s\n"
                    .formatted(store.operand(), store.index(), assignment, store.value())));
  }

  private static void append(StringBuilder text, Body body) {
    for (int id = 0; id < body.nodes().size(); id++) {
      Node node = body.nodes().get(id);
      text.append("  v%d: %s = %s\n".formatted(id, name(node.type()), of(node)));
    }
  }

  private static String of(Node node) {
    return switch (node) {
      case Node.Constant(ValueType type, long bits) ->
          switch (type) {
            case F32 -> Float.toString(Float.intBitsToFloat((int) bits));
            case F64 -> Double.toString(Double.longBitsToDouble(bits));
            case BOOL, I32, I64 -> Long.toString(bits);
          };
      case Node.Argument argument -> "argument " + argument.number();
      case Node.Reduced reduced -> "r" + reduced.reduction() + "." + reduced.position();
      case Node.Apply apply ->
          apply.arguments().stream()
              .map(NodeValue::toString)
              .collect(Collectors.joining(", ", name(apply.op()) + "(", ")"));
      case Node.Rarely rarely ->
          rarely.condition() + " ? " + of(rarely.slow()) + " : " + rarely.otherwise();
      case Node.IndexValue value -> value.index().toString();
      case Node.InRange range -> "0 <= " + range.index() + " < " + range.limit();
      case Node.Load load ->
          "$%d[%s] as %s".formatted(load.operand(), load.index(), name(load.storage()));
    };
  }

  private static String name(Combiner combiner) {
    return combiner.singleOp().map(OperationText::name).orElse("combine");
  }

  private static String name(Enum<?> constant) {
    return constant.name().toLowerCase(Locale.ROOT);
  }
}
