package dev.millrace.hlo;

import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * The operands and results that each custom-call target takes.
 *
 * <p>A signature reads {@code "Tmn -> Tmn Ik I"}. Each word is an array: its type, then a letter
 * for each dimension after the batch dimensions that all share. {@code T} is the first operand's
 * type, {@code R} and {@code C} its real and complex kin, {@code I} is s32, and {@code *} stands
 * for an array that is not written. {@code k} is the lesser of {@code m} and {@code n}, and {@code
 * l} is one less than {@code n}.
 */
final class CustomCallSignature {
  private final Instruction call;
  private final CallOptions options;
  private final Map<Character, Long> sizes = new HashMap<>();

  private CustomCallSignature(Instruction call) {
    this.call = call;
    this.options = CallOptions.of(call);
  }

  static void check(CustomCallTarget target, Instruction call) {
    new CustomCallSignature(call).check(target);
  }

  private void check(CustomCallTarget target) {
    switch (target) {
      case IDENTITY ->
          require(
              call.operands().size() == 1 && call.shape().matches(call.operand(0).shape()),
              "one operand, with the shape of its result");
      case SHARDING_GROUP ->
          require(call.shape().equals(TupleShape.of()) && allArrays(), "arrays, and gives ()");
      case PYTHON_CALLBACK ->
          require(call.attributes().computations().isEmpty(), "no computations");
      case ALLOCATE -> require(call.operands().isEmpty(), "no operands");
      case TO_SHARDS, FROM_SHARDS ->
          require(
              allArrays() && call.shape().leaves().size() == call.operands().size(),
              "an array for each of its results");
      case TOP_K -> {
        match("Tn -> Tr Ir");
        require(size('r') <= size('n') && !first().type().isComplex(), "at least k real values");
      }
      case APPROX_TOP_K -> checkApproxTopK();
      case THREE_FRY -> {
        match("T T T T -> T T");
        require(first().type() == ElementType.U32, "u32 operands");
      }
      case PIVOTS_TO_PERMUTATION -> match("Ir -> In");
      default -> checkLinearAlgebra(target);
    }
  }

  private void checkLinearAlgebra(CustomCallTarget target) {
    ElementType type = first().type();
    int letter = List.of("f32", "f64", "c64", "c128").indexOf(type.toString());
    require(letter >= 0, "f32, f64, c64 or c128");
    require(
        !name().startsWith("lapack_") || name().startsWith("lapack_" + "sdcz".charAt(letter)),
        "the type that its name gives, not " + type);
    String values = type.isComplex() ? "Tn" : "Tn Tn";
    match(
        switch (target) {
          case LU -> "Tmn -> Tmn Ik I";
          case PERMUTED_LU -> "Tmn -> Tmn Ik Im";
          case CHOLESKY_UPDATE -> "Tnn Tn -> Tnn Tn";
          case JACOBI_EIGEN -> "Tnn -> Tnn Rn";
          case PACKED_EIGEN -> "Tnn -> * Cn Tnn Tnn I";
          case QR -> "Tmn -> Tmn Tk";
          case PIVOTED_QR -> "Tmn In -> Tmn In Tk";
          case HOUSEHOLDER_PRODUCT -> "Tmn Tr -> Tmn";
          case HOUSEHOLDER_MULTIPLY ->
              options.flag("left") ? "Tmn Tr Tmp -> Tmp" : "Tmn Tr Tpm -> Tpm";
          case CHOLESKY -> "Tnn -> Tnn I";
          case HESSENBERG -> "Tnn -> Tnn Tl I";
          case TRIDIAGONAL -> "Tnn -> Tnn Rn Rl Tl I";
          case TRIDIAGONAL_SOLVE ->
              "Tn Tn Tn Tnp -> " + (name().startsWith("lapack_") ? "* * * Tnp I" : "Tnp");
          case HERMITIAN_EIGEN -> "Tnn -> Tnn Rn I";
          case EIGEN -> "Tnn -> " + values + " Cnn Cnn I";
          case SCHUR -> "Tnn -> Tnn Tnn " + values + " * I";
          case SVD, JACOBI_SVD -> "Tmn -> * Rk " + singularVectors(target) + " I";
          default -> options.letter("side", "LR") == 'L' ? "Tmm Tmn -> Tmn" : "Tnn Tmn -> Tmn";
        });
    checkOptions(target);
    options.requireOnly(knownOptions(target).split(" "));
  }

  /** Those that the routine reads, and those that only choose a method or leave out a result. */
  private static String knownOptions(CustomCallTarget target) {
    return switch (target) {
      case CHOLESKY, TRIDIAGONAL, JACOBI_EIGEN -> "uplo lower";
      case HERMITIAN_EIGEN -> "uplo lower mode algorithm";
      case PIVOTED_QR -> "magma";
      case HOUSEHOLDER_MULTIPLY -> "left transpose";
      case HESSENBERG -> "low high";
      case EIGEN, PACKED_EIGEN -> "compute_left compute_right left right magma";
      case SCHUR -> "mode sort";
      case SVD, JACOBI_SVD -> "mode compute_uv full_matrices transposed";
      case TRIANGULAR_SOLVE -> "side uplo lower diag trans_x";
      default -> "";
    };
  }

  private String singularVectors(CustomCallTarget target) {
    boolean transposed = options.isSet("transposed");
    return switch (options.singularVectors()) {
      case NONE -> "* *";
      case FULL -> transposed ? "Tnn Tmm" : "Tmm Tnn";
      case THIN ->
          target == CustomCallTarget.JACOBI_SVD ? "Tmk Tnk" : transposed ? "Tkn Tmk" : "Tmk Tkn";
    };
  }

  /** Reads each option that the routine will read, so that a wrong one is refused now. */
  private void checkOptions(CustomCallTarget target) {
    switch (target) {
      case CHOLESKY, TRIDIAGONAL, HERMITIAN_EIGEN, JACOBI_EIGEN -> options.lower();
      case HOUSEHOLDER_PRODUCT ->
          require(size('r') <= size('n') && size('n') <= size('m'), "rows >= columns >= scales");
      case HOUSEHOLDER_MULTIPLY -> {
        options.flag("transpose");
        require(size('r') <= Math.min(size('m'), size('n')), "no more scales than reflectors");
      }
      case HESSENBERG ->
          require(
              options.integer("low") == 1 && options.integer("high") == size('n'),
              "the whole matrix: low = 1 and high = its size");
      case CHOLESKY_UPDATE -> require(!first().type().isComplex(), "real arrays");
      case EIGEN, PACKED_EIGEN -> {
        options.wantsEigenvectors("left");
        options.wantsEigenvectors("right");
      }
      case SCHUR -> options.letter("sort", "N");
      case TRIANGULAR_SOLVE -> options.triangularSolve();
      default -> {}
    }
  }

  private void checkApproxTopK() {
    List<ArrayShape> results = call.shape().leaves();
    int count = results.size();
    List<Computation> called = call.attributes().computations();
    require(
        count > 0 && call.operands().size() == 2 * count && allArrays() && called.size() == 1,
        "an array and an initial value for each result, and one comparator");
    long dimension = options.integer("reduction_dim");
    require(dimension >= 0 && dimension < first().rank(), "a reduction_dim within its rank");
    List<Long> kept = new ArrayList<>(first().dimensions());
    if (results.getFirst().rank() == kept.size()) {
      kept.set(
          (int) dimension,
          Math.min(kept.get((int) dimension), results.getFirst().dimension((int) dimension)));
    }
    List<Shape> compared = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      ArrayShape input = call.operand(i).arrayShape();
      require(
          input.dimensions().equals(first().dimensions())
              && results.get(i).matches(ArrayShape.of(input.type(), kept)),
          "arrays of one size, and gives the front of each");
      compared.addAll(List.of(ArrayShape.of(input.type()), ArrayShape.of(input.type())));
    }
    Computation comparator = called.getFirst();
    require(
        comparator.parameters().stream().map(Instruction::shape).toList().equals(compared)
            && comparator.root().shape().matches(ArrayShape.of(ElementType.PRED)),
        "a comparator from " + compared + " to pred[]");
  }

  private void match(String signature) {
    String[] sides = signature.split(" -> ", -1);
    String[] operands = sides[0].split(" ", -1);
    String[] results = sides[1].split(" ", -1);
    List<Shape> given = new ArrayList<>(call.operands().stream().map(Instruction::shape).toList());
    // Older exports give a triangular solve its scale as a last operand.
    if (name().contains("trsm")
        && given.size() == 3
        && given.getLast().matches(ArrayShape.of(first().type()))) {
      given.removeLast();
    }
    List<Shape> declared =
        call.shape() instanceof TupleShape tuple && results.length > 1
            ? tuple.elements()
            : List.of(call.shape());
    require(
        given.size() == operands.length && declared.size() == results.length,
        operands.length + " operands, and gives " + results.length + " arrays");
    int batchRank = first().rank() - (operands[0].length() - 1);
    require(batchRank >= 0, "an operand of rank " + (operands[0].length() - 1) + " or more");
    List<Long> batch = first().dimensions().subList(0, batchRank);
    for (int i = 0; i < operands.length; i++) {
      matchArray(operands[i], batch, given.get(i), "operand " + i);
    }
    if (sizes.containsKey('n')) {
      sizes.put('k', Math.min(sizes.getOrDefault('m', size('n')), size('n')));
      sizes.put('l', Math.max(0, size('n') - 1));
    }
    for (int i = 0; i < results.length; i++) {
      matchArray(results[i], batch, declared.get(i), "result " + i);
    }
  }

  private void matchArray(String word, List<Long> batch, Shape shape, String role) {
    require(shape instanceof ArrayShape, "an array as " + role);
    if (word.equals("*")) {
      return;
    }
    List<Long> actual = shape.asArray().dimensions();
    List<Object> expected = new ArrayList<>(batch);
    for (char letter : word.substring(1).toCharArray()) {
      if (expected.size() < actual.size()) {
        sizes.putIfAbsent(letter, actual.get(expected.size()));
      }
      expected.add(sizes.containsKey(letter) ? size(letter) : String.valueOf(letter));
    }
    ElementType real = first().type().componentType();
    ElementType type =
        switch (word.charAt(0)) {
          case 'T' -> first().type();
          case 'R' -> real;
          case 'C' -> real == ElementType.F32 ? ElementType.C64 : ElementType.C128;
          default -> ElementType.S32;
        };
    String wanted =
        expected.stream().map(String::valueOf).collect(Collectors.joining(",", type + "[", "]"));
    // A dynamic dimension is refused later, and for what it is.
    require(
        ArrayShape.of(shape.asArray().type(), actual).toString().equals(wanted),
        wanted + " as " + role + ", not " + shape);
  }

  private long size(char letter) {
    return sizes.getOrDefault(letter, 0L);
  }

  private ArrayShape first() {
    require(!call.operands().isEmpty() && allArrays(), "arrays as operands");
    return call.operand(0).arrayShape();
  }

  private boolean allArrays() {
    return call.operands().stream().allMatch(operand -> operand.shape() instanceof ArrayShape);
  }

  private String name() {
    return call.attributes(Attributes.CustomCall.class).target();
  }

  private void require(boolean condition, String takes) {
    if (!condition) {
      throw new HloException(Fault.HLO_INVALID, call, name() + " takes " + takes);
    }
  }
}
