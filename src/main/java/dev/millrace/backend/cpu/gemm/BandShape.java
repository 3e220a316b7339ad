package dev.millrace.backend.cpu.gemm;

/**
 * Some rows of A times a block of B.
 *
 * @param work a contraction without batches or runs
 */
public record BandShape(Contraction work, TileShape tile, Fetching fetching) {}
