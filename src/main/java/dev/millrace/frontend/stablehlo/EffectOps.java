package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.require;
import static dev.millrace.frontend.stablehlo.Checks.unsupported;
import static dev.millrace.hlo.Attributes.None.NONE;

import dev.millrace.frontend.mlir.Type;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;
import java.util.List;
import java.util.regex.Pattern;

/** Feeds, transfers and random numbers. The values of a feed are a tuple, as they are for XLA. */
final class EffectOps {
  private static final Pattern PAIR =
      Pattern.compile("\\{\\s*+(\\d{1,9})\\s*+,\\s*+(\\d{1,9})\\s*+\\}");

  private EffectOps() {}

  static void define(OpTable table) {
    table.many("infeed", EffectOps::infeed);
    table.one("outfeed", EffectOps::outfeed);
    table.one("send", EffectOps::send);
    table.many("recv", EffectOps::receive);
    table.one("rng", EffectOps::random);
    table.many(
        "rng_bit_generator",
        op -> randomBits(op, op.onlyArray(), TypeShapes.shapeOf(op.resultTensor(1)).asArray()));
  }

  private static List<Instruction> infeed(OpSite op) {
    List<Shape> shapes = received(op);
    boolean packed = shapes.size() == 1 && shapes.getFirst() instanceof TupleShape;
    Shape shape =
        TupleShape.of(packed ? shapes.getFirst() : new TupleShape(shapes), TokenShape.INSTANCE);
    return valuesAndToken(op, op.b().make(Opcode.INFEED, shape, op.operands(1), NONE));
  }

  private static Instruction outfeed(OpSite op) {
    List<Instruction> values = sent(op);
    boolean packed = values.size() == 1 && values.getFirst().shape() instanceof TupleShape;
    Instruction data = packed ? values.getFirst() : op.b().tuple(values);
    return op.b().make(Opcode.OUTFEED, List.of(data, op.operands().getLast()), NONE);
  }

  private static Instruction send(OpSite op) {
    Builder b = op.b();
    List<Instruction> operands = List.of(Importer.oneOrTuple(b, sent(op)), op.operands().getLast());
    if (op.fields().flag("is_host_transfer")) {
      return b.make(Opcode.OUTFEED, operands, NONE);
    }
    Attributes.Channel channel = channel(op);
    return done(b, Opcode.SEND_DONE, b.make(Opcode.SEND, operands, channel), channel);
  }

  private static List<Instruction> receive(OpSite op) {
    Builder b = op.b();
    List<Shape> shapes = received(op);
    Shape data = shapes.size() == 1 ? shapes.getFirst() : new TupleShape(shapes);
    if (op.fields().flag("is_host_transfer")) {
      Shape shape = TupleShape.of(data, TokenShape.INSTANCE);
      return valuesAndToken(op, b.make(Opcode.INFEED, shape, op.operands(1), NONE));
    }
    Attributes.Channel channel = channel(op);
    Shape inFlight = TupleShape.of(data, Attributes.Channel.CONTEXT, TokenShape.INSTANCE);
    Instruction start = b.make(Opcode.RECV, inFlight, op.operands(1), channel);
    return valuesAndToken(op, done(b, Opcode.RECV_DONE, start, channel));
  }

  private static Instruction done(
      Builder b, Opcode opcode, Instruction start, Attributes.Channel channel) {
    return b.make(opcode, List.of(start), new Attributes.Channel(channel.id(), List.of()));
  }

  /** Before {@code source_target_pairs} existed, a string among the frontend attributes held it. */
  private static Attributes.Channel channel(OpSite op) {
    String older =
        op.fields()
            .dictionary("mhlo.frontend_attributes")
            .text("_xla_send_recv_source_target_pairs", "");
    op.importer().effort().spend(older.length());
    List<Attributes.CollectivePermute.Pair> pairs =
        Axes.join(
            CollectiveOps.pairs(op),
            PAIR.matcher(older)
                .results()
                .map(
                    it ->
                        new Attributes.CollectivePermute.Pair(
                            Integer.parseInt(it.group(1)), Integer.parseInt(it.group(2))))
                .toList());
    if (pairs.isEmpty()) {
      throw unsupported("between devices it needs source_target_pairs");
    }
    return new Attributes.Channel(
        CollectiveOps.channel(op).orElse(0), pairs.stream().distinct().toList());
  }

  private static List<Instruction> sent(OpSite op) {
    require(!op.operands().isEmpty(), "its last operand must be a token");
    return op.operands().subList(0, op.operands().size() - 1);
  }

  private static List<Shape> received(OpSite op) {
    List<Type> types = op.resultTypes();
    require(!types.isEmpty(), "its last result must be a token");
    return types.subList(0, types.size() - 1).stream().map(TypeShapes::shapeOf).toList();
  }

  private static List<Instruction> valuesAndToken(OpSite op, Instruction pair) {
    Instruction data = op.b().element(pair, 0);
    List<Type> types = op.resultTypes();
    boolean whole = types.size() == 2 && TypeShapes.admits(types.getFirst(), data.shape());
    return Axes.join(whole ? List.of(data) : op.b().unpack(data), List.of(op.b().element(pair, 1)));
  }

  private static Instruction random(OpSite op) {
    Attributes rng =
        new Attributes.Rng(
            op.fields().choice("rng_distribution", "RNG_", Attributes.Rng.Distribution.class));
    ArrayShape shape = op.shapeFrom(op.arrays(3).getLast(), 0);
    return op.b().make(Opcode.RNG, shape, op.operands().subList(0, 2), rng);
  }

  static List<Instruction> randomBits(OpSite op, Instruction state, ArrayShape shape) {
    Builder b = op.b();
    ElementType bits = ElementType.named("u" + shape.type().bits()).orElse(shape.type());
    Instruction both =
        b.make(
            Opcode.RNG_BIT_GENERATOR,
            TupleShape.of(state.shape(), shape.type().isFloat() ? shape.withType(bits) : shape),
            List.of(state),
            new Attributes.RngBits(
                op.fields().choice("rng_algorithm", "RNG_", Attributes.RngBits.Algorithm.class)));
    return List.of(b.element(both, 0), b.bitcastConvert(b.element(both, 1), shape));
  }
}
