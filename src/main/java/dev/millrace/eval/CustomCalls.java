package dev.millrace.eval;

import dev.millrace.eval.array.Application;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.eval.linalg.Lapack;
import dev.millrace.eval.random.RandomBits;
import dev.millrace.hlo.CallOptions;
import dev.millrace.hlo.Callback;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Instruction;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TupleLiteral;
import java.util.List;

/** Gives each custom-call target its meaning. */
final class CustomCalls {
  private CustomCalls() {}

  static Literal evaluate(Instruction call, List<Literal> operands, Evaluator evaluator) {
    CustomCallTarget target = CustomCallTarget.of(call);
    if (target == CustomCallTarget.IDENTITY) {
      return operands.getFirst();
    }
    if (target == CustomCallTarget.PYTHON_CALLBACK) {
      return reach(new Callback(call), operands, evaluator.effects());
    }
    Application operation = evaluator.operation(call, operands);
    DynamicSizes.requireStatic(operation);
    return switch (target) {
      case IDENTITY, PYTHON_CALLBACK, SHARDING_GROUP -> TupleLiteral.of();
      case ALLOCATE -> ElementAccess.zeros(call.shape());
      case TOP_K -> Sorting.topK(operation, true);
      case APPROX_TOP_K ->
          Sorting.sort(
              operation,
              evaluator,
              (int) CallOptions.of(call).integer("reduction_dim"),
              call.attributes().computations().getFirst());
      case THREE_FRY -> threeFry(operation);
      case TO_SHARDS, FROM_SHARDS ->
          throw new HloException(Fault.UNSUPPORTED, call, "its shards have not been unrolled");
      case TRIANGULAR_SOLVE -> Lapack.triangularSolve(operation);
      case LU -> Lapack.forEach(operation, 2, Lapack::lu);
      case PERMUTED_LU -> Lapack.forEach(operation, 2, Lapack::permutedLu);
      case CHOLESKY_UPDATE -> Lapack.forEach(operation, 2, Lapack::choleskyUpdate);
      case JACOBI_EIGEN -> Lapack.forEach(operation, 2, Lapack::hermitianEigenOrNaN);
      case PACKED_EIGEN -> Lapack.forEach(operation, 2, Lapack::packedEigen);
      case PIVOTS_TO_PERMUTATION -> Lapack.forEach(operation, 1, Lapack::pivotsToPermutation);
      case CHOLESKY -> Lapack.forEach(operation, 2, Lapack::cholesky);
      case QR -> Lapack.forEach(operation, 2, Lapack::qr);
      case PIVOTED_QR -> Lapack.forEach(operation, 2, Lapack::pivotedQr);
      case HOUSEHOLDER_PRODUCT -> Lapack.forEach(operation, 2, Lapack::householderProduct);
      case HOUSEHOLDER_MULTIPLY -> Lapack.forEach(operation, 2, Lapack::householderMultiply);
      case HESSENBERG -> Lapack.forEach(operation, 2, Lapack::hessenberg);
      case TRIDIAGONAL -> Lapack.forEach(operation, 2, Lapack::tridiagonal);
      case TRIDIAGONAL_SOLVE -> Lapack.forEach(operation, 1, Lapack::tridiagonalSolve);
      case HERMITIAN_EIGEN -> Lapack.forEach(operation, 2, Lapack::hermitianEigen);
      case EIGEN -> Lapack.forEach(operation, 2, Lapack::eigen);
      case SCHUR -> Lapack.forEach(operation, 2, Lapack::schur);
      case SVD -> Lapack.forEach(operation, 2, item -> item.singularValues(true));
      case JACOBI_SVD -> Lapack.forEach(operation, 2, item -> item.singularValues(false));
    };
  }

  private static Literal reach(Callback callback, List<Literal> operands, Effects effects) {
    if (callback.isResultNeeded()) {
      String source = callback.source();
      throw new HloException(
          Fault.UNSUPPORTED,
          callback.call(),
          "the run reached a Python callback%s, and cannot go on without its result. Where that is"
                  .formatted(source.isEmpty() ? "" : " at " + source)
              + " an error check, as in Equinox, Diffrax and Lineax, the check has failed"
              + (source.isEmpty()
                  ? "; StableHLO from as_text(debug_info=True) names its source line"
                  : ""));
    }
    effects.report(callback, new TupleLiteral(operands).leaves());
    return ElementAccess.zeros(callback.call().shape());
  }

  /** The operands are the two words of the key and the two of the counter. */
  private static Literal threeFry(Application operation) {
    List<ArrayLiteral> words = operation.newResults();
    for (long i = 0; i < words.getFirst().positions(); i++) {
      long key = operation.operand(0).getLong(i) | (operation.operand(1).getLong(i) << 32);
      long counter = operation.operand(2).getLong(i) | (operation.operand(3).getLong(i) << 32);
      long block = RandomBits.threeFry(key, counter);
      words.get(0).setLong(i, block);
      words.get(1).setLong(i, block >>> 32);
      operation.pacer().advance(1);
    }
    return operation.assemble(words);
  }
}
