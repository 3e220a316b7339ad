package dev.millrace.status;

import dev.millrace.tensor.MillraceException;
import java.util.Optional;

/**
 * How far feeding got.
 *
 * @param nextStep the first step that is not yet on the device of every replica that was fed
 * @param refusal present if some values found a queue, a bulkhead or a device's memory full
 */
public record FeedReceipt(long nextStep, Optional<MillraceException> refusal) {}
