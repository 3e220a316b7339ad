package dev.millrace.hlo.text;

import static java.util.Objects.requireNonNull;

import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.build.Draft;
import dev.millrace.hlo.text.Syntax.Attribute;
import dev.millrace.hlo.text.Syntax.Block;
import dev.millrace.hlo.text.Syntax.Program;
import dev.millrace.hlo.text.Syntax.Reference;
import dev.millrace.hlo.text.Syntax.Statement;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Resolves names and builds the IR. Computations that the entry never reaches are left out. */
final class Linker {
  private final Lexer lexer;
  private final ParseOptions.Limit callDepth;
  private final Map<String, Computation> computations = new HashMap<>();
  private final StatementReader reader;

  Linker(Lexer lexer, ParseOptions options, UnsupportedFeatures unsupported, Program program) {
    this.lexer = lexer;
    this.callDepth = options.callDepth();
    this.reader = new StatementReader(lexer, options, unsupported, computations, program);
  }

  HloModule link(Program program) {
    DefinitionOrder<Block> blocks =
        new DefinitionOrder<>(lexer, "computation", program.blocks().size(), Block::callees);
    program.blocks().forEach(block -> blocks.define(block.name(), block.offset(), block));
    blocks.include(program.entry());
    Map<String, Integer> depths = new HashMap<>();
    for (Block block : blocks.order()) {
      int depth = 0;
      for (Reference callee : block.callees()) {
        depth = Math.max(depth, 1 + requireNonNull(depths.get(callee.name())));
      }
      if (depth > callDepth.maximum()) {
        throw lexer.error(
            Fault.TOO_LARGE, block.offset(), callDepth.exceededBy("the nesting of calls"));
      }
      depths.put(block.name(), depth);
      computations.put(block.name(), computation(block));
    }
    Computation entry = requireNonNull(computations.get(blocks.order().getLast().name()));
    return new HloModule(program.name(), entry, program.replicas(), program.partitions());
  }

  private static List<Reference> predecessors(Statement statement) {
    Attribute control = Attribute.find(statement.attributes(), SyntaxParser.CONTROL_PREDECESSORS);
    if (control == null) {
      return statement.operands();
    }
    List<Reference> all = new ArrayList<>(statement.operands());
    all.addAll(control.references());
    return all;
  }

  private Computation computation(Block block) {
    DefinitionOrder<Statement> statements =
        new DefinitionOrder<>(
            lexer, "instruction", block.statements().size(), Linker::predecessors);
    block.statements().forEach(each -> statements.define(each.name(), each.offset(), each));
    for (int i = 0; i < block.statements().size(); i++) {
      statements.include(i);
    }
    Instruction[] built = new Instruction[block.statements().size()];
    Draft draft = new Draft();
    for (Statement statement : statements.order()) {
      List<Instruction> operands = new ArrayList<>();
      for (Reference reference : statement.operands()) {
        Instruction operand = built[statements.indexOf(reference.name())];
        checkWritten(reference.shape(), reference.offset(), operand);
        operands.add(operand);
      }
      built[statements.indexOf(statement.name())] = reader.read(statement, operands, draft);
    }
    Instruction root = built[block.root()];
    checkWritten(block.result(), block.offset(), root);
    return draft.finishWhole(block.name(), root);
  }

  private void checkWritten(@Nullable Shape written, int offset, Instruction actual) {
    if (written != null && !written.equals(actual.shape()) && !agree(written, actual.shape())) {
      throw lexer.error(
          Fault.HLO_INVALID,
          offset,
          Lexer.quote(actual.name()) + " is " + actual.shape() + ", but is written as " + written);
    }
  }

  /** As in XLA, a repeated shape need not repeat the layouts or the marks of dynamic dimensions. */
  private static boolean agree(Shape written, Shape actual) {
    return switch (written) {
      case ArrayShape one when actual instanceof ArrayShape other ->
          one.type() == other.type() && one.dimensions().equals(other.dimensions());
      case TupleShape(List<Shape> ones) when actual instanceof TupleShape(List<Shape> others) ->
          ones.size() == others.size()
              && IntStream.range(0, ones.size()).allMatch(i -> agree(ones.get(i), others.get(i)));
      default -> written.equals(actual);
    };
  }
}
