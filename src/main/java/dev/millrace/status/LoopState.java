package dev.millrace.status;

import dev.millrace.tensor.Literal;

/** The variables of a job's loop on one replica, as a tuple, after exactly {@code step} steps. */
public record LoopState(long step, Literal value) {}
