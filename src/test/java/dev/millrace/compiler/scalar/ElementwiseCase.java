package dev.millrace.compiler.scalar;

import dev.millrace.backend.cpu.CpuPath;
import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.eval.Effects;
import dev.millrace.eval.Evaluator;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Origin;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** An elementwise instruction with its operands, which have rank 1. */
public record ElementwiseCase(
    Opcode opcode, Attributes attributes, ElementType resultType, List<ArrayLiteral> operands) {
  public static ElementwiseCase of(Opcode opcode, ArrayLiteral... operands) {
    return new ElementwiseCase(opcode, Attributes.None.NONE, operands[0].type(), List.of(operands));
  }

  public long count() {
    return operands.getFirst().shape().elementCount();
  }

  /** What the reference evaluator gives. */
  public ArrayLiteral expected() {
    Instruction instruction =
        new Instruction(
            "result", opcode, newResult().shape(), parameters(operands), attributes, Origin.NONE);
    return (ArrayLiteral)
        new Evaluator(Effects.none()).evaluate(instruction, List.<Literal>copyOf(operands));
  }

  public ArrayLiteral run(CpuPath path) {
    return run(path, -1);
  }

  /** Runs with one operand, which must repeat one value, known to the compiler. */
  public ArrayLiteral run(CpuPath path, int constantOperand) {
    BodyBuilder body = new BodyBuilder();
    Elements elements = new Elements(body);
    Index point = Index.axes(List.of(count())).getFirst();
    List<Element> inputs = new ArrayList<>();
    for (ArrayLiteral operand : operands) {
      List<NodeValue> stored = new ArrayList<>();
      for (Index index : parts(operand.type(), point)) {
        Storage storage = Storage.of(operand.type());
        stored.add(body.add(new Node.Load(inputs.size(), storage, index, operand.positions())));
      }
      inputs.add(
          inputs.size() == constantOperand
              ? elements.constant(operand, 0)
              : elements.decode(operand.type(), stored));
    }
    List<NodeValue> values =
        elements.encode(elements.apply(opcode, attributes, resultType, inputs));
    List<Store> stores = new ArrayList<>();
    for (Index index : parts(resultType, point)) {
      stores.add(
          new Store(operands.size(), Storage.of(resultType), index, values.get(stores.size())));
    }
    List<ArrayLiteral> all = new ArrayList<>(operands);
    all.add(newResult());
    path.run(Loop.map(List.of(count()), body.build(), stores).rewrite(BodyBuilder::add), all);
    return all.getLast();
  }

  static List<Instruction> parameters(List<ArrayLiteral> operands) {
    return IntStream.range(0, operands.size())
        .mapToObj(
            n ->
                new Instruction(
                    "operand",
                    Opcode.PARAMETER,
                    operands.get(n).shape(),
                    List.of(),
                    new Attributes.Parameter(n),
                    Origin.NONE))
        .toList();
  }

  private ArrayLiteral newResult() {
    return ArrayLiteral.allocate(operands.getFirst().shape().withType(resultType));
  }

  private static List<Index> parts(ElementType type, Index point) {
    return type.isComplex() ? List.of(point.times(2), point.times(2).plus(1)) : List.of(point);
  }
}
