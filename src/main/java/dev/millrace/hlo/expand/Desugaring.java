package dev.millrace.hlo.expand;

import static dev.millrace.hlo.Opcode.DYNAMIC_SLICE;
import static dev.millrace.hlo.Opcode.DYNAMIC_UPDATE_SLICE;
import static java.util.Map.entry;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.CustomCallTarget;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiFunction;

/** The forms that are expanded, by their names in HLO. Every reader of programs shares them. */
public final class Desugaring {
  /** The opcodes that {@link Scan}, {@link ScaledDot} and {@link RaggedAllToAll} expand. */
  public static final Set<String> OPCODES = Set.of("ragged-all-to-all", "scaled-dot", "scan");

  private static final Map<String, BiFunction<Written, Call, Instruction>> TARGETS =
      new TreeMap<>(
          Map.ofEntries(
              entry("PadToStatic", DynamicShapeCalls::padToStatic),
              entry("SliceToDynamic", DynamicShapeCalls::sliceToDynamic),
              entry("HostExecute", LibraryCalls::hostExecute),
              entry("__cublas$gemm", CublasCalls::gemm),
              entry("__cublas$lt$matmul", CublasCalls::gemm),
              entry("__cublas$lt$matmul$f8", CublasCalls::scaledGemm),
              entry("__cublas$triangularSolve", LibraryCalls::triangularSolve),
              entry("__cusolver$cholesky", LibraryCalls::cholesky),
              entry("cusolver_syrk_ffi", LibraryCalls::symmetricProduct),
              entry("__cudnn$convForward", CudnnCalls::forward),
              entry("__cudnn$convBiasActivationForward", CudnnCalls::biasActivationForward),
              entry("__cudnn$convBackwardInput", CudnnCalls::backwardInput),
              entry("__cudnn$convBackwardFilter", CudnnCalls::backwardFilter),
              entry("__cub$DeviceRadixSort", LibraryCalls::radixSort),
              entry("xla.gpu.ext.cub_sort_keys", LibraryCalls::radixSort),
              entry("xla.gpu.ext.cub_sort_pairs", LibraryCalls::radixSort),
              entry("cpu_csr_sparse_dense_ffi", LibraryCalls::sparseProduct)));

  static {
    OlderLapackCalls.NAMES.stream()
        .flatMap(CustomCallTarget::forEachType)
        .forEach(name -> TARGETS.put(name, OlderLapackCalls::expand));
  }

  /** A custom call's attributes, with those of a convolution if it has them. */
  public record Call(Attributes.CustomCall custom, Optional<Attributes.Convolution> convolution) {}

  private Desugaring() {}

  /** The custom-call targets that are expanded, in order. */
  public static Set<String> targets() {
    return Collections.unmodifiableSet(TARGETS.keySet());
  }

  /** Whether a custom call's target is expanded, or is one that stays a call. */
  public static boolean knows(String target) {
    return TARGETS.containsKey(target) || CustomCallTarget.named(target).isPresent();
  }

  /** Adds an instruction that a reader has found, or what it stands for. */
  public static Instruction make(
      Builder builder,
      Opcode opcode,
      Shape shape,
      List<Instruction> operands,
      Attributes attributes) {
    if (attributes instanceof Attributes.CustomCall custom) {
      return customCall(builder, shape, operands, new Call(custom, Optional.empty()));
    }
    if (attributes instanceof Attributes.Constant(ArrayLiteral value)
        && value.shape().rank() == 0
        && shape instanceof ArrayShape array
        && array.rank() > 0) {
      Attributes everywhere = new Attributes.Dimensions(List.of());
      return builder.make(Opcode.BROADCAST, array, List.of(builder.constant(value)), everywhere);
    }
    Attributes plain = withBareReducer(builder, attributes);
    if (!plain.equals(attributes)) {
      return shape instanceof TupleShape(List<Shape> parts) && parts.size() == 1
          ? builder.tuple(List.of(builder.make(opcode, parts.getFirst(), operands, plain)))
          : builder.make(opcode, shape, operands, plain);
    }
    return opcode == Opcode.BITCAST && TiledBitcast.regroupsTiles(operands, shape)
        ? new Written(builder, "bitcast", shape, operands).expand(TiledBitcast::expand)
        : builder.make(opcode, shape, operands, attributes);
  }

  /** The same for a custom call, which may have a convolution's attributes as well. */
  public static Instruction customCall(
      Builder builder, Shape shape, List<Instruction> operands, Call call) {
    BiFunction<Written, Call, Instruction> expansion = TARGETS.get(call.custom().target());
    return expansion == null
        ? builder.make(Opcode.CUSTOM_CALL, shape, operands, call.custom())
        : new Written(builder, "custom-call", shape, operands)
            .expand(w -> expansion.apply(w, call));
  }

  /** The reducer of a single array may give its value in a tuple of one. */
  public static Attributes withBareReducer(Builder builder, Attributes attributes) {
    boolean reduces =
        attributes instanceof Attributes.Reduce
            || attributes instanceof Attributes.ReduceWindow
            || attributes instanceof Attributes.Scatter;
    if (!reduces
        || !(attributes.computations().getFirst().root().shape() instanceof TupleShape result)
        || result.elements().size() != 1) {
      return attributes;
    }
    return attributes.mapComputations(
        reducer ->
            builder.computation(
                reducer.name(),
                Builder.shapesOf(reducer.parameters()),
                (b, p) ->
                    b.element(b.make(Opcode.CALL, result, p, new Attributes.Call(reducer)), 0)));
  }

  /** Older text gives the start indices of a dynamic slice, or of an update, as one vector. */
  public static List<Instruction> withScalarStarts(
      Builder builder, Opcode opcode, List<Instruction> written) {
    if ((opcode != DYNAMIC_SLICE && opcode != DYNAMIC_UPDATE_SLICE)
        || written.size() != (opcode == DYNAMIC_SLICE ? 2 : 3)
        || !(written.getFirst().shape() instanceof ArrayShape array)
        || !(written.getLast().shape() instanceof ArrayShape starts)
        || !starts.dimensions().equals(List.of((long) array.rank()))) {
      return written;
    }
    List<Instruction> operands = new ArrayList<>(written);
    Instruction vector = operands.removeLast();
    for (long d = 0; d < array.rank(); d++) {
      operands.add(builder.reshape(builder.slice(vector, 0, d, d + 1), List.of()));
    }
    return operands;
  }
}
