package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.invalid;
import static dev.millrace.frontend.stablehlo.Checks.require;
import static dev.millrace.frontend.stablehlo.Checks.unsupported;

import dev.millrace.frontend.mlir.MlirOperation;
import dev.millrace.frontend.mlir.MlirRegion;
import dev.millrace.frontend.mlir.SsaValue;
import dev.millrace.frontend.mlir.Type;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * An operation in the course of being converted. Each accessor checks what it assumes.
 *
 * @param b has the operation's name and origin
 * @param values those defined so far, which its regions may use
 */
record OpSite(
    Importer importer,
    MlirOperation operation,
    Builder b,
    Map<SsaValue, Instruction> values,
    List<Instruction> operands,
    OpFields fields) {

  List<Instruction> convertAs(String name) {
    return OpTable.find(name).orElseThrow(() -> refusal(name)).apply(this);
  }

  /** Refuses an operation or a call's target, and names the module's others that would be. */
  MillraceException refusal(String name) {
    return unsupported(UnknownOps.describe(name, importer.symbols().module()));
  }

  OpSite with(List<Instruction> otherOperands, OpFields otherFields) {
    return new OpSite(importer, operation, b, values, otherOperands, otherFields);
  }

  /** The operands, of which there must be exactly so many. */
  List<Instruction> operands(int count) {
    if (operands.size() != count) {
      throw invalid("expected " + count + " operand(s), not " + operands.size());
    }
    return operands;
  }

  List<Instruction> arrays(int count) {
    operands(count);
    return arrays();
  }

  /** The operands, which must be one array or more. */
  List<Instruction> arrays() {
    require(!operands.isEmpty(), "expected an operand");
    require(
        operands.stream().allMatch(operand -> operand.shape() instanceof ArrayShape),
        "its operands must be tensors");
    return operands;
  }

  Instruction onlyArray() {
    return arrays(1).getFirst();
  }

  /** An operand's integers, if they are known now. */
  Optional<List<Long>> known(Instruction operand) {
    require(
        operand.shape() instanceof ArrayShape array && !array.type().componentType().isFloat(),
        "sizes and indices must be integers");
    return importer.valueOf(operand).map(it -> Arrays.stream(it.toLongs()).boxed().toList());
  }

  /** So many integers that must be known now, since HLO takes them as attributes. */
  List<Long> sizes(Instruction operand, int count) {
    List<Long> sizes =
        known(operand)
            .orElseThrow(() -> unsupported("sizes that depend on data are not supported"));
    require(sizes.size() == count, "expected " + count + " sizes, not " + sizes.size());
    return sizes;
  }

  List<Type> resultTypes() {
    return operation.results().stream().map(SsaValue::type).toList();
  }

  Type.Tensor resultTensor(int index) {
    if (index < operation.results().size()
        && operation.results().get(index).type() instanceof Type.Tensor tensor) {
      return tensor;
    }
    throw invalid("result " + index + " must be a tensor");
  }

  ElementType resultElement() {
    return resultTensor(0).element();
  }

  /** The first result's shape, for an operation whose operands do not decide it. */
  ArrayShape declared() {
    return TypeShapes.shapeOf(resultTensor(0)).asArray();
  }

  /** A result's shape, with sizes that an operand holds or else that its type gives. */
  ArrayShape shapeFrom(Instruction sizes, int result) {
    Type.Tensor type = resultTensor(result);
    return type.isStatic() && known(sizes).isEmpty()
        ? ArrayShape.of(type.element(), type.dimensions())
        : ArrayShape.of(type.element(), sizes(sizes, type.dimensions().size()));
  }

  /** The results that an instruction holds: itself if there is one, else its elements. */
  List<Instruction> results(Instruction value) {
    return operation.results().size() == 1 ? List.of(value) : b.unpack(value);
  }

  List<MlirRegion> regions(int count) {
    require(operation.regions().size() == count, "expected " + count + " region(s)");
    return operation.regions();
  }

  /** Inlines a function of the module. */
  List<Instruction> call(String function) {
    return importer.inline(importer.symbols().function(function), b, new HashMap<>(), operands);
  }

  /** A reducer, a comparator or the like, whose arguments have the types that it declares. */
  Computation computation(MlirRegion region) {
    Captures captures = Captures.of(this, List.of(region));
    if (!captures.passed().isEmpty()) {
      throw unsupported("its region may use only constants from outside");
    }
    List<Shape> shapes = new ArrayList<>();
    for (SsaValue argument : region.arguments()) {
      TypeShapes.check(argument.type(), importer.effort());
      shapes.add(TypeShapes.shapeOf(argument.type()));
    }
    return b.computation(
        b.name() + ".region",
        shapes,
        (inner, arguments) ->
            Importer.oneOrTuple(inner, captures.inline(region, inner, arguments, List.of())));
  }

  Computation onlyComputation() {
    return computation(regions(1).getFirst());
  }
}
