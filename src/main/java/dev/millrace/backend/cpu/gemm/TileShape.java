package dev.millrace.backend.cpu.gemm;

/** The part of C that stays in registers while it runs down the depth. */
public record TileShape(int rows, int columns) {}
