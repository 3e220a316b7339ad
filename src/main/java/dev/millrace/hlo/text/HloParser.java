package dev.millrace.hlo.text;

import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.tensor.Fault;

/**
 * Reads HLO text, and throws {@link HloException} at what it cannot read. A parsed module is not
 * safe to run until it has been verified.
 */
public final class HloParser {
  private HloParser() {}

  public static HloModule parse(String text) {
    return parse(text, ParseOptions.DEFAULTS);
  }

  public static HloModule parse(String text, ParseOptions options) {
    String source = SourceText.unwrap(text);
    Lexer lexer = new Lexer(source);
    UnsupportedFeatures unsupported = new UnsupportedFeatures(lexer);
    HloModule module;
    try {
      Syntax.Program program = new SyntaxParser(lexer, options, unsupported).program();
      module = new Linker(lexer, options, unsupported, program).link(program);
    } catch (HloException e) {
      if (e.fault() == Fault.HLO_SYNTAX) {
        throw SourceText.explain(source, e);
      }
      // What stood in for an unsupported thing may be the cause.
      unsupported.throwIfAny();
      throw e;
    }
    unsupported.throwIfAny();
    return module;
  }
}
