package dev.millrace.compiler.kernel;

/** What one launch computes. No extent or size in an operation is zero. */
public sealed interface Operation
    permits Loop,
        RowGroup,
        Pipeline,
        Scatter,
        ProductOperation,
        FusedProduct,
        ConvolutionChain,
        Sort {}
