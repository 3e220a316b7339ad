package dev.millrace.frontend;

import dev.millrace.hlo.HloModule;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.Signature;
import java.util.List;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/**
 * What a program means: one verified module, or with symbolic sizes one for each set of them.
 *
 * @param module the only one, or else one at small sizes, which is for people to read
 * @param specializer takes the shapes of the arguments. Any number of threads may call it.
 */
public record ParsedProgram(
    Signature signature, HloModule module, Function<List<Shape>, HloModule> specializer) {
  public static ParsedProgram of(HloModule module) {
    return of(module.signature(), module);
  }

  public static ParsedProgram of(Signature signature, HloModule module) {
    return new ParsedProgram(signature, module, _ -> module);
  }

  /** With each module rewritten in a way that keeps its signature. */
  public ParsedProgram map(UnaryOperator<HloModule> rewrite) {
    return signature.isSymbolic()
        ? new ParsedProgram(signature, rewrite.apply(module), specializer.andThen(rewrite))
        : of(signature, rewrite.apply(module));
  }
}
