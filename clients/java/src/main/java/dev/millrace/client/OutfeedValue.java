package dev.millrace.client;

import java.util.List;

/**
 * What a replica of a job has sent out.
 *
 * @param index its place among those of all replicas; to resume, read from the next one
 * @param step its place among those of its replica
 */
public record OutfeedValue(long index, int replica, long step, List<Tensor> tensors) {}
