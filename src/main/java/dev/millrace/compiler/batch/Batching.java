package dev.millrace.compiler.batch;

import dev.millrace.compiler.pass.Passes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Callback;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.FlopCount;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import dev.millrace.hlo.verify.HloVerifier;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * Makes modules that run another for several callers at once. Whatever depends on an input gains a
 * leading axis, with a row for each caller, and no row reads another. Weights keep their shapes and
 * their parameter numbers, so that products with them become one larger product.
 *
 * <pre>
 * y = f32[8] dot(f32[4] x, f32[4,8] w)      =>   y = f32[16,8] dot(f32[16,4] x, f32[4,8] w)
 * </pre>
 *
 * <p>Each other parameter, and the result, becomes a tuple with an element for each caller. So rows
 * are joined and taken apart on the device, and an input may lie there already.
 */
public final class Batching {
  /** Less than this stays in a core's cache, and takes less time to read than a hand-over. */
  private static final long LEAST_SHARED_BYTES = 256 << 10;

  /** A batch is worth it while reading the weights takes this share of the arithmetic's time. */
  private static final double LEAST_READING_SHARE = 0.25;

  private final HloModule module;
  private final Set<Integer> weights;
  private final boolean timeVaries;
  private final double sharedBytes;

  private record Mapped(HloModule module, boolean timeVaries, double sharedBytes) {}

  private Batching(HloModule module, Set<Integer> weights) {
    this.module = module;
    this.weights = Set.copyOf(weights);
    Mapped trial = map(2);
    timeVaries = trial.timeVaries;
    sharedBytes = trial.sharedBytes;
  }

  /**
   * Prepares a verified module.
   *
   * @param weights the parameters that all callers share
   * @throws MillraceException with {@link Fault#UNSUPPORTED} and the reason, if it cannot be mapped
   */
  public static Batching of(HloModule module, Set<Integer> weights) {
    if (module.replicaCount() > 1 || module.partitionCount() > 1) {
      throw refusal("it runs on several devices");
    }
    module.instructions(_ -> true).forEach(Batching::checkMappable);
    return new Batching(Passes.normalize(module), weights);
  }

  public HloModule module(int size) {
    HloModule mapped = map(size).module;
    HloVerifier.verify(mapped);
    return mapped;
  }

  /**
   * A step function for several sessions. Its first parameter says which rows take the step, and
   * the others keep their state. The rest are the module's own, all but the weights with a leading
   * axis, and so are its results. All are arrays.
   *
   * @param state the parameters that the leading results replace
   */
  public Computation maskedStep(int size, List<Integer> state) {
    Computation entry = module.entry();
    Builder builder = new Builder(new Draft(), entry.root());
    Instruction active = builder.parameter(0, ArrayShape.of(ElementType.PRED, size));
    List<BatchValue.Array> arguments = new ArrayList<>();
    for (Instruction original : entry.parameters()) {
      boolean mapped = !weights.contains(arguments.size());
      List<Long> rows = mapped ? List.of((long) size) : List.of();
      ArrayShape shape = Builder.resized(original, Axes.join(rows, Builder.sizesOf(original)));
      arguments.add(new BatchValue.Array(builder.parameter(arguments.size() + 1, shape), mapped));
    }
    List<Instruction> results =
        new BatchScope(new Vectorizer(size), builder, active)
            .run(entry, List.copyOf(arguments)).leaves().stream()
                .map(it -> it.rows(size, builder))
                .toList();
    return MaskedUpdates.apply(
        builder.draft().finish(entry.name(), builder.tuple(results)),
        Axes.pick(BatchValue.instructions(arguments), state));
  }

  /** What its products read once for all rows. */
  public double sharedBytes() {
    return sharedBytes;
  }

  /** Whether enough of its time goes on reading weights for a batch to be worth it. */
  public boolean isBoundByReading(double flopsPerByte) {
    return sharedBytes * flopsPerByte >= LEAST_READING_SHARE * (double) FlopCount.of(module);
  }

  /**
   * Whether a caller's input decides how long a loop runs. A batch lasts as long as its slowest.
   */
  public boolean timeVaries() {
    return timeVaries;
  }

  /**
   * Why a batch would be no faster than its rows one by one, if it would not.
   *
   * @param flopsPerByte the arithmetic that a device does in the time that it reads one byte
   */
  public Optional<String> whyNoGain(double flopsPerByte) {
    if (sharedBytes < LEAST_SHARED_BYTES) {
      return Optional.of(
          "its products read only %d bytes of weights, so a batch would save nothing"
              .formatted((long) sharedBytes));
    }
    if (!isBoundByReading(flopsPerByte)) {
      return Optional.of("its time goes on arithmetic, which a batch does not share");
    }
    // A batch copies each input and result once more.
    return sharedBytes < 2 * (double) bytesPerCaller()
        ? Optional.of("copying its inputs and results into a batch would cost what that saves")
        : Optional.empty();
  }

  static MillraceException refusal(String reason) {
    return new MillraceException(Fault.UNSUPPORTED, reason);
  }

  private static void checkMappable(Instruction instruction) {
    Opcode opcode = instruction.opcode();
    if ((opcode.hasEffect() && opcode != Opcode.RNG) || Callback.is(instruction)) {
      throw refusal("its " + opcode + " must run once for each request");
    }
    if (instruction.shape().leaves().stream().anyMatch(it -> !it.dynamicDimensions().isEmpty())
        || opcode == Opcode.SET_DIMENSION_SIZE
        || opcode == Opcode.DYNAMIC_RESHAPE) {
      throw refusal("it has sizes that are known only as it runs");
    }
  }

  private long bytesPerCaller() {
    List<Instruction> parameters = module.entry().parameters();
    List<Instruction> inputs = Axes.pick(parameters, Axes.except(parameters.size(), weights));
    return Axes.join(inputs, List.of(module.entry().root())).stream()
        .flatMap(value -> value.shape().leaves().stream())
        .mapToLong(ArrayShape::byteSize)
        .sum();
  }

  private Mapped map(int size) {
    Computation entry = module.entry();
    Vectorizer vectorizer = new Vectorizer(size);
    Builder builder = new Builder(new Draft(), entry.root());
    List<BatchValue> arguments = new ArrayList<>();
    for (Instruction original : entry.parameters()) {
      Builder here = builder.standingFor(original);
      int number = arguments.size();
      arguments.add(
          weights.contains(number)
              ? BatchValue.of(here.parameter(number, original.shape()), false, here)
              : joinRows(number, original.shape(), size, here));
    }
    Instruction everyone = builder.filled(ArrayShape.of(ElementType.PRED, size), 1);
    BatchScope scope = new BatchScope(vectorizer, builder, everyone);
    List<BatchValue.Array> results = scope.run(entry, arguments).leaves();
    List<Instruction> answers = new ArrayList<>();
    for (int i = 0; i < size; i++) {
      int row = i;
      Iterator<Instruction> own = results.stream().map(it -> it.row(row, builder)).iterator();
      answers.add(assemble(entry.root().shape(), own, builder));
    }
    Instruction root = builder.tuple(answers);
    return new Mapped(
        module.withEntry(builder.draft().finish(entry.name(), root)),
        vectorizer.timeVaries(),
        scope.sharedBytes());
  }

  private static BatchValue joinRows(int number, Shape shape, int size, Builder builder) {
    Instruction all = builder.parameter(number, new TupleShape(Collections.nCopies(size, shape)));
    List<List<Instruction>> rows =
        builder.unpack(all).stream()
            .map(row -> BatchValue.instructions(BatchValue.of(row, false, builder).leaves()))
            .toList();
    return BatchValue.nest(shape, BatchValue.stack(rows, builder).iterator());
  }

  private static Instruction assemble(Shape shape, Iterator<Instruction> leaves, Builder builder) {
    return switch (shape) {
      case ArrayShape _ -> leaves.next();
      case TokenShape _ -> builder.zeros(shape);
      case TupleShape tuple ->
          builder.tuple(
              tuple.elements().stream().map(it -> assemble(it, leaves, builder)).toList());
    };
  }
}
