package dev.millrace.status;

import java.util.Optional;

/**
 * How far one replica has come.
 *
 * @param infeedSteps the values that its program has taken
 * @param waitingOn the infeed, outfeed or collective that it is blocked in
 */
public record Progress(
    String device, long infeedSteps, long outfeedSteps, Optional<String> waitingOn) {}
