package dev.millrace.runtime.feed;

import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Signature;
import java.util.Optional;

/**
 * Infeed that the runtime supplies to each replica itself.
 *
 * @param value what each step gets; absent, random values
 * @param steps how many there are, or {@link #ENDLESS}
 */
public record InfeedSource(Optional<Literal> value, long steps) {
  public static final long ENDLESS = -1;

  /** Refuses a source that the module cannot take. */
  public void check(Signature signature) {
    Signature.checkHasInfeed(signature.infeeds());
    value.ifPresent(literal -> Signature.checkInfeed(signature.infeeds(), literal.shape()));
  }

  boolean hasStep(long step) {
    return steps == ENDLESS || step < steps;
  }
}
