package dev.millrace.server.inference;

import java.util.List;

/**
 * The answer to an {@link InferenceRequest}.
 *
 * @param id the request's, or empty
 */
public record InferenceResponse(
    String model, String version, String id, List<OutputTensor> outputs) {}
