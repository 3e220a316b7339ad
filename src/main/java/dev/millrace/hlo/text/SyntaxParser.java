package dev.millrace.hlo.text;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.text.Syntax.Attribute;
import dev.millrace.hlo.text.Syntax.Block;
import dev.millrace.hlo.text.Syntax.Program;
import dev.millrace.hlo.text.Syntax.Reference;
import dev.millrace.hlo.text.Syntax.Statement;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Shape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Reads the structure of a module: its header, computations, instructions and attributes. */
final class SyntaxParser {
  static final String CONTROL_PREDECESSORS = "control-predecessors";

  private static final int DEEPEST_INLINE_DEFINITION = 64;
  private static final Set<String> ONE_COMPUTATION =
      Set.of(
          "to_apply",
          "calls",
          "condition",
          "body",
          "select",
          "scatter",
          "true_computation",
          "false_computation");
  private static final Set<String> MANY_COMPUTATIONS =
      Set.of("branch_computations", "called_computations");

  private final Lexer lexer;
  private final ParseOptions options;
  private final ShapeParser shapes;
  private final LiteralParser literals;
  private final List<Block> blocks = new ArrayList<>();
  private final Map<String, String> keywords = new HashMap<>();
  private final StackFrames frames = new StackFrames();
  private int instructionCount;
  private int inlineDepth;

  SyntaxParser(Lexer lexer, ParseOptions options, UnsupportedFeatures unsupported) {
    this.lexer = lexer;
    this.options = options;
    this.shapes = new ShapeParser(lexer, options.tupleDepth(), unsupported);
    this.literals = new LiteralParser(lexer, shapes, options, unsupported);
  }

  Program program() {
    String name = "module";
    List<Attribute> header = List.of();
    if (lexer.acceptKeyword("HloModule")) {
      name = lexer.name("the module's name");
      // Old printers left a colon, or a Python name such as jit_<lambda>, in the header.
      while ("<>:".indexOf(lexer.adjacent()) >= 0 || Lexer.isNamePart(lexer.adjacent())) {
        lexer.seek(lexer.offset() + 1);
      }
      header = attributes();
    }
    readStackFrameTables();
    int entry = atStatement() ? bareStatements() : computations();
    Attribute frontend = Attribute.find(header, "frontend_attributes");
    String meshes = frontend == null ? "" : lexer.slice(frontend.valueStart(), frontend.valueEnd());
    return new Program(
        name,
        blocks,
        entry,
        count(header, "replica_count"),
        count(header, "num_partitions"),
        meshes,
        frames);
  }

  private int count(List<Attribute> header, String key) {
    Attribute attribute = Attribute.find(header, key);
    if (attribute == null) {
      return 1;
    }
    lexer.seek(attribute.valueStart());
    int count = lexer.intValue();
    if (count < 1 || lexer.offset() != attribute.valueEnd()) {
      lexer.seek(attribute.valueStart());
      throw lexer.expected("a positive " + key);
    }
    return count;
  }

  private void readStackFrameTables() {
    while (Lexer.isDigit(lexer.peekAfterName()) || atEmptyTable()) {
      Optional<String> table = StackFrames.TABLES.stream().filter(lexer::acceptKeyword).findFirst();
      if (table.isEmpty()) {
        break;
      }
      while (Lexer.isDigit(lexer.peek())) {
        long id = lexer.longValue();
        int start = lexer.mark();
        lexer.skipValue();
        frames.add(table.get(), id, lexer.slice(start, lexer.offset()));
      }
    }
  }

  private boolean atEmptyTable() {
    return "({=".indexOf(lexer.peekAfterName()) < 0;
  }

  private boolean atStatement() {
    int start = lexer.mark();
    boolean found = lexer.acceptKeyword("ROOT") || lexer.peekAfterName() == '=';
    lexer.seek(start);
    return found;
  }

  private int bareStatements() {
    statements("main", lexer.mark(), null, false);
    return blocks.size() - 1;
  }

  /** Reads all computations, and gives the index of the entry: the marked one, or the last. */
  private int computations() {
    int entry = -1;
    do {
      int start = lexer.mark();
      if ("({".indexOf(lexer.peekAfterName()) < 0 && lexer.acceptKeyword("HloModule")) {
        throw lexer.error(
            Fault.HLO_SYNTAX, start, "a second module starts here; send one module at a time");
      }
      boolean marked = lexer.acceptKeyword("ENTRY");
      if (marked && entry >= 0) {
        throw lexer.error(Fault.HLO_INVALID, start, "a module has only one ENTRY computation");
      }
      String name = lexer.name("a computation, such as 'ENTRY main {'");
      Shape result = lexer.peek() == '(' ? signature() : null;
      if (!lexer.accept('{')) {
        throw lexer.expected("'{' to open computation " + Lexer.quote(name));
      }
      statements(name, start, result, true);
      entry = marked ? blocks.size() - 1 : entry;
      attributes();
      readStackFrameTables();
    } while (!lexer.atEnd());
    return entry >= 0 ? entry : blocks.size() - 1;
  }

  private Shape signature() {
    lexer.list(
        '(',
        ')',
        () -> {
          lexer.name("a parameter's name");
          lexer.expect(':');
          return shapes.shape();
        });
    lexer.expect("->");
    return shapes.shape();
  }

  private void statements(String name, int offset, @Nullable Shape result, boolean braced) {
    List<Statement> statements = new ArrayList<>();
    List<Reference> callees = new ArrayList<>();
    int root = -1;
    do {
      int start = lexer.mark();
      boolean marked = lexer.peekAfterName() != '=' && lexer.acceptKeyword("ROOT");
      if (marked && root >= 0) {
        throw lexer.error(Fault.HLO_INVALID, start, "a computation has only one ROOT");
      }
      int nameOffset = lexer.mark();
      String defined =
          lexer.name(statements.isEmpty() || marked ? "an instruction" : "an instruction or '}'");
      lexer.expect('=');
      Shape shape = shapes.atShape() ? shapes.shape() : null;
      definition(defined, nameOffset, shape, statements, true);
      for (Attribute attribute : statements.getLast().attributes()) {
        if (!attribute.key().equals(CONTROL_PREDECESSORS)) {
          callees.addAll(attribute.references());
        }
      }
      root = marked ? statements.size() - 1 : root;
    } while (braced ? !lexer.accept('}') : !lexer.atEnd());
    blocks.add(
        new Block(
            name, offset, statements, callees, root < 0 ? statements.size() - 1 : root, result));
  }

  /** Reads from the opcode on, and adds the statement after any that its operands define. */
  private void definition(
      String name, int offset, @Nullable Shape shape, List<Statement> into, boolean hasAttributes) {
    if (++instructionCount > options.instructions().maximum()) {
      throw lexer.error(
          Fault.TOO_LARGE, offset, options.instructions().exceededBy("the number of instructions"));
    }
    int opcodeOffset = lexer.mark();
    String opcode = keyword("an opcode");
    List<Reference> operands = List.of();
    Attributes inline = Attributes.None.NONE;
    if (opcode.equals("parameter") || opcode.equals("constant")) {
      if (shape == null) {
        lexer.seek(opcodeOffset);
        throw lexer.expected("a shape");
      }
      lexer.expect('(');
      inline =
          opcode.equals("parameter")
              ? new Attributes.Parameter(lexer.intValue())
              : new Attributes.Constant(literals.constant(shape));
      lexer.expect(')');
    } else {
      operands = lexer.list('(', ')', () -> operand(into));
    }
    List<Attribute> attributes = hasAttributes ? attributes() : List.of();
    into.add(
        new Statement(name, offset, shape, opcode, opcodeOffset, operands, inline, attributes));
  }

  private Reference operand(List<Statement> into) {
    Shape shape = shapes.atShape() ? shapes.shape() : null;
    if (lexer.peekAfterName() == '(') {
      return inlineDefinition(name -> definition(name.name(), name.offset(), shape, into, false));
    }
    int start = lexer.mark();
    return new Reference(lexer.name("an operand's name"), start, shape);
  }

  private List<Attribute> attributes() {
    if (lexer.peek() != ',') {
      return List.of();
    }
    Map<String, Attribute> attributes = new LinkedHashMap<>();
    while (lexer.accept(',')) {
      int start = lexer.mark();
      String key = keyword("an attribute's name");
      lexer.expect('=');
      int valueStart = lexer.mark();
      List<Reference> references = value(key);
      if (attributes.put(key, new Attribute(key, start, valueStart, lexer.offset(), references))
          != null) {
        throw lexer.error(
            Fault.HLO_SYNTAX, start, "attribute " + Lexer.quote(key) + " is given twice");
      }
    }
    return List.copyOf(attributes.values());
  }

  /** A name that many statements have, which share one string for it. */
  private String keyword(String expected) {
    return keywords.computeIfAbsent(lexer.name(expected), first -> first);
  }

  private List<Reference> value(String key) {
    if (ONE_COMPUTATION.contains(key)) {
      return List.of(computationReference());
    }
    Supplier<Reference> reference =
        MANY_COMPUTATIONS.contains(key) ? this::computationReference : this::instructionReference;
    if (MANY_COMPUTATIONS.contains(key) || key.equals(CONTROL_PREDECESSORS)) {
      return lexer.list('{', '}', reference);
    }
    lexer.skipValue();
    return List.of();
  }

  private Reference instructionReference() {
    int start = lexer.mark();
    return new Reference(lexer.name("an instruction's name"), start, null);
  }

  private Reference computationReference() {
    int start = lexer.mark();
    return lexer.accept('{')
        ? inlineDefinition(name -> statements(name.name(), start, null, true))
        : new Reference(lexer.name("a computation's name"), start, null);
  }

  /** Names something that is defined where it is used, as no name in the text could. */
  private Reference inlineDefinition(Consumer<Reference> define) {
    int start = lexer.mark();
    if (++inlineDepth > DEEPEST_INLINE_DEFINITION) {
      throw lexer.error(
          Fault.TOO_LARGE,
          start,
          "definitions nest more than " + DEEPEST_INLINE_DEFINITION + " deep; give them names");
    }
    Reference name = new Reference("inline@" + start, start, null);
    define.accept(name);
    inlineDepth--;
    return name;
  }
}
