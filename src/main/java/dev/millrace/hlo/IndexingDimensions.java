package dev.millrace.hlo;

import java.util.List;

/**
 * How a gather or a scatter maps indices to windows of its operand. HLO names each part twice.
 *
 * @param window {@code offset_dims}, {@code update_window_dims}
 * @param collapsed {@code collapsed_slice_dims}, {@code inserted_window_dims}
 * @param indexed {@code start_index_map}, {@code scatter_dims_to_operand_dims}
 * @param operandBatch {@code operand_batching_dims}, {@code input_batching_dims}
 * @param indicesBatch {@code start_indices_batching_dims}, {@code scatter_indices_batching_dims}
 * @param indexVector {@code index_vector_dim}
 */
public record IndexingDimensions(
    List<Integer> window,
    List<Integer> collapsed,
    List<Integer> indexed,
    List<Integer> operandBatch,
    List<Integer> indicesBatch,
    int indexVector) {
  /** The operand's dimension that each of the window's runs along. */
  public List<Integer> spanned(int operandRank) {
    return Axes.except(operandRank, Axes.join(collapsed, operandBatch));
  }
}
