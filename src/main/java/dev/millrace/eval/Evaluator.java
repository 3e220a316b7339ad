package dev.millrace.eval;

import dev.millrace.eval.array.Application;
import dev.millrace.eval.array.ElementAccess;
import dev.millrace.eval.array.Pacer;
import dev.millrace.eval.elementwise.Elementwise;
import dev.millrace.eval.fft.Fourier;
import dev.millrace.eval.linalg.Convolutions;
import dev.millrace.eval.linalg.Dots;
import dev.millrace.eval.linalg.LinearAlgebra;
import dev.millrace.eval.random.RandomBits;
import dev.millrace.eval.random.RandomNumbers;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenLiteral;
import dev.millrace.tensor.TupleLiteral;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Computes verified HLO on literals. One evaluator serves one replica, on one thread at a time.
 *
 * <p>Sums of floats in reductions, dots and convolutions are kept in f64 and rounded once. Every
 * other instruction rounds to its own type. A result may share memory with an operand.
 */
public final class Evaluator {
  private final Effects effects;
  private final Pacer pacer;
  private final Map<Computation, NumberedComputation> schedules = new HashMap<>();

  public Evaluator(Effects effects) {
    this.effects = effects;
    this.pacer = new Pacer(effects::checkpoint);
  }

  /** The value of a computation's root. */
  public Literal evaluate(Computation computation, List<Literal> arguments) {
    List<Literal> marked = new ArrayList<>(arguments.size());
    for (Instruction parameter : computation.parameters()) {
      marked.add(DynamicMarks.add(arguments.get(marked.size()), parameter.shape()));
    }
    return DynamicMarks.clear(run(computation, marked));
  }

  /** The value of one instruction, with whatever it calls. A parameter has none of its own. */
  public Literal evaluate(Instruction instruction, List<Literal> operands) {
    pacer.advance(1);
    return switch (instruction.opcode().group()) {
      case STRUCTURE -> structure(instruction, operands);
      case EFFECT -> effect(instruction, operands);
      case COLLECTIVE -> Collectives.evaluate(instruction, operands, this);
      case DYNAMIC_SHAPE -> DynamicSizes.evaluate(operation(instruction, operands));
      case UNARY, BINARY, TERNARY, MOVEMENT, COMPUTE -> {
        if (instruction.opcode() == Opcode.COPY) {
          yield operands.getFirst();
        }
        if (instruction.opcode() == Opcode.SELECT && instruction.shape() instanceof TupleShape) {
          yield operands.get(isTrue(operands.getFirst()) ? 1 : 2);
        }
        if (instruction.opcode() == Opcode.CUSTOM_CALL) {
          yield CustomCalls.evaluate(instruction, operands, this);
        }
        yield DynamicSizes.compute(operation(instruction, operands), this::compute);
      }
    };
  }

  private Literal run(Computation computation, List<Literal> arguments) {
    return schedules.computeIfAbsent(computation, NumberedComputation::new).run(arguments, this);
  }

  Effects effects() {
    return effects;
  }

  Pacer pacer() {
    return pacer;
  }

  Application operation(Instruction instruction, List<Literal> operands) {
    List<ArrayLiteral> arrays = new ArrayList<>(operands.size());
    for (Literal operand : operands) {
      arrays.add(operand.asArray());
    }
    return new Application(instruction, arrays, pacer);
  }

  private Literal compute(Application operation) {
    return switch (operation.opcode()) {
      case BITCAST -> Bitcasts.bitcast(operation);
      case BITCAST_CONVERT -> Bitcasts.convert(operation.operand(0), operation.shape());
      case BROADCAST -> Movement.broadcast(operation);
      case CONCATENATE -> Movement.concatenate(operation);
      case DYNAMIC_SLICE -> Movement.dynamicSlice(operation);
      case DYNAMIC_UPDATE_SLICE -> Movement.dynamicUpdateSlice(operation);
      case IOTA -> Movement.iota(operation);
      case PAD -> Movement.pad(operation);
      case RESHAPE -> new ArrayLiteral(operation.shape(), operation.operand(0).data());
      case REVERSE -> Movement.reverse(operation);
      case SLICE -> Movement.slice(operation);
      case TRANSPOSE -> Movement.transpose(operation);
      case GATHER -> Indexing.gather(operation);
      case SCATTER -> Indexing.scatter(operation, this);
      case MAP -> Reductions.map(operation, this);
      case REDUCE -> Reductions.reduce(operation, this);
      case REDUCE_WINDOW -> Reductions.reduceWindow(operation, this);
      case SELECT_AND_SCATTER -> Reductions.selectAndScatter(operation, this);
      case DOT -> Dots.dot(operation);
      case RAGGED_DOT -> Dots.raggedDot(operation);
      case CONVOLUTION -> Convolutions.convolve(operation);
      case BATCH_NORM_GRAD -> BatchNorm.gradient(operation);
      case BATCH_NORM_INFERENCE -> BatchNorm.inference(operation);
      case BATCH_NORM_TRAINING -> BatchNorm.training(operation);
      case SORT -> Sorting.sort(operation, this);
      case TOPK -> Sorting.topK(operation, operation.attributes(Attributes.TopK.class).largest());
      case FFT -> Fourier.transform(operation);
      case CHOLESKY -> LinearAlgebra.cholesky(operation);
      case TRIANGULAR_SOLVE ->
          LinearAlgebra.triangularSolve(
              operation, operation.attributes(Attributes.TriangularSolve.class));
      case RNG_BIT_GENERATOR -> RandomBits.generate(operation);
      default -> Elementwise.evaluate(operation);
    };
  }

  private Literal structure(Instruction instruction, List<Literal> operands) {
    return switch (instruction.opcode()) {
      case CONSTANT ->
          DynamicMarks.clear(instruction.attributes(Attributes.Constant.class).value());
      case TUPLE -> new TupleLiteral(operands);
      case GET_TUPLE_ELEMENT ->
          element(operands.getFirst(), instruction.attributes(Attributes.TupleIndex.class).index());
      case AFTER_ALL -> TokenLiteral.INSTANCE;
      case ADD_DEPENDENCY, ASYNC_UPDATE, DOMAIN, OPT_BARRIER -> operands.getFirst();
      case CALL, FUSION -> call(instruction, operands);
      case CONDITIONAL -> DynamicMarks.add(conditional(instruction, operands), instruction.shape());
      case WHILE -> loop(instruction, operands.getFirst());
      case ASYNC_START -> inFlight(instruction, operands, call(instruction, operands));
      case ASYNC_DONE -> element(operands.getFirst(), 1);
      case COPY_START -> inFlight(instruction, operands, operands.getFirst());
      case COPY_DONE -> element(operands.getFirst(), 0);
      case REPLICA_ID -> id(instruction, effects.position().replica());
      case PARTITION_ID -> id(instruction, effects.position().partition());
      default -> throw new IllegalArgumentException(instruction + " has no value of its own");
    };
  }

  private Literal effect(Instruction instruction, List<Literal> operands) {
    return switch (instruction.opcode()) {
      case INFEED -> TupleLiteral.of(effects.infeed(instruction), TokenLiteral.INSTANCE);
      case OUTFEED -> {
        effects.outfeed(instruction, DynamicMarks.clear(operands.getFirst()));
        yield TokenLiteral.INSTANCE;
      }
      case SEND -> Transfers.send(instruction, operands.getFirst(), effects);
      case SEND_DONE -> TokenLiteral.INSTANCE;
      case RECV -> Transfers.receive(instruction, effects);
      case RECV_DONE -> Transfers.receiveDone(instruction, operands.getFirst(), effects);
      case RNG -> RandomNumbers.draw(operation(instruction, operands), effects.random());
      default -> {
        long delta = instruction.attributes(Attributes.RngState.class).delta();
        yield ArrayLiteral.ofLongs(instruction.arrayShape(), effects.random().getAndAdd(delta));
      }
    };
  }

  private Literal call(Instruction instruction, List<Literal> operands) {
    return run(instruction.attributes().computations().getFirst(), operands);
  }

  private Literal conditional(Instruction instruction, List<Literal> operands) {
    List<Computation> branches = instruction.attributes(Attributes.Conditional.class).branches();
    ArrayLiteral selector = operands.getFirst().asArray();
    long asked =
        selector.type() == ElementType.PRED ? 1 - selector.getLong(0) : selector.getLong(0);
    int branch = asked < 0 || asked >= branches.size() ? branches.size() - 1 : (int) asked;
    return run(branches.get(branch), List.of(operands.get(branch + 1)));
  }

  private Literal loop(Instruction instruction, Literal initial) {
    Attributes.While loop = instruction.attributes(Attributes.While.class);
    List<Literal> state = List.of(DynamicMarks.add(initial, instruction.shape()));
    while (isTrue(run(loop.condition(), state))) {
      effects.checkpoint();
      state = List.of(DynamicMarks.add(run(loop.body(), state), instruction.shape()));
    }
    return state.getFirst();
  }

  /** The tuple that a {@code -start} hands to its {@code -done}: operands, result and context. */
  static Literal inFlight(Instruction start, List<Literal> operands, Literal result) {
    List<Shape> shapes = ((TupleShape) start.shape()).elements();
    boolean bare = operands.size() == 1 && shapes.getFirst().matches(start.operand(0).shape());
    List<Literal> elements = new ArrayList<>();
    elements.add(bare ? operands.getFirst() : new TupleLiteral(operands));
    elements.add(result);
    shapes.stream().skip(2).map(ElementAccess::zeros).forEach(elements::add);
    return new TupleLiteral(elements);
  }

  static Literal element(Literal tuple, int index) {
    return ((TupleLiteral) tuple).elements().get(index);
  }

  private static Literal id(Instruction instruction, int id) {
    return ArrayLiteral.ofLongs(instruction.arrayShape(), id);
  }

  private static boolean isTrue(Literal predicate) {
    return predicate.asArray().getLong(0) != 0;
  }
}
