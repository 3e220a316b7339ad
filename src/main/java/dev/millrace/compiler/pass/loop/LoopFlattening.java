package dev.millrace.compiler.pass.loop;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.WhileLoop;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Gives every while the form of a {@link WhileLoop}, which the other loop passes expect.
 *
 * <pre>
 * (s32[], (f32[2], f32[3])) while(x)      =>   (s32[], f32[2], f32[3]) while(tuple(...))
 * </pre>
 */
public final class LoopFlattening {
  public static final Rule RULE = Rule.of("loop-flattening", LoopFlattening::rewrite, Opcode.WHILE);

  private LoopFlattening() {}

  private static @Nullable Instruction rewrite(Instruction loop, Builder builder) {
    if (!(loop.attributes() instanceof Attributes.While(var condition, var body))
        || WhileLoop.of(loop) != null) {
      return null;
    }
    Shape shape = loop.shape();
    List<Instruction> results =
        builder.loop(
            flatten(loop.operand(0), builder),
            (b, state) -> b.inline(condition, List.of(nest(shape, state.iterator(), b))),
            (b, state) -> flatten(b.inline(body, List.of(nest(shape, state.iterator(), b))), b));
    return nest(shape, results.iterator(), builder);
  }

  private static List<Instruction> flatten(Instruction value, Builder builder) {
    if (!(value.shape() instanceof TupleShape)) {
      return List.of(value);
    }
    List<Instruction> leaves = new ArrayList<>();
    builder.unpack(value).forEach(element -> leaves.addAll(flatten(element, builder)));
    return leaves;
  }

  private static Instruction nest(Shape shape, Iterator<Instruction> leaves, Builder builder) {
    if (!(shape instanceof TupleShape tuple)) {
      return leaves.next();
    }
    List<Instruction> elements = new ArrayList<>();
    tuple.elements().forEach(element -> elements.add(nest(element, leaves, builder)));
    return builder.tuple(elements);
  }
}
