package dev.millrace.hlo;

import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/** What an instruction does. {@link Attributes} says which attributes go with each. */
public enum Opcode {
  ABS(Group.UNARY),
  ACOS(Group.UNARY),
  ACOSH(Group.UNARY),
  ASIN(Group.UNARY),
  ASINH(Group.UNARY),
  ATANH(Group.UNARY),
  CBRT(Group.UNARY),
  CEIL(Group.UNARY),
  CONVERT(Group.UNARY),
  COSH(Group.UNARY),
  COSINE(Group.UNARY),
  COUNT_LEADING_ZEROS(Group.UNARY),
  ERF(Group.UNARY),
  EXPONENTIAL(Group.UNARY),
  EXPONENTIAL_MINUS_ONE(Group.UNARY),
  FLOOR(Group.UNARY),
  IMAG(Group.UNARY),
  IS_FINITE(Group.UNARY),
  LOG(Group.UNARY),
  LOG_PLUS_ONE(Group.UNARY),
  LOGISTIC(Group.UNARY),
  NEGATE(Group.UNARY),
  NOT(Group.UNARY),
  POPCNT(Group.UNARY),
  REAL(Group.UNARY),
  REDUCE_PRECISION(Group.UNARY),
  ROUND_NEAREST_AFZ(Group.UNARY),
  ROUND_NEAREST_EVEN(Group.UNARY),
  RSQRT(Group.UNARY),
  SIGN(Group.UNARY),
  SINE(Group.UNARY),
  SINH(Group.UNARY),
  SQRT(Group.UNARY),
  TAN(Group.UNARY),
  TANH(Group.UNARY),

  ADD(Group.BINARY),
  AND(Group.BINARY),
  ATAN2(Group.BINARY),
  COMPARE(Group.BINARY),
  COMPLEX(Group.BINARY),
  DIVIDE(Group.BINARY),
  MAXIMUM(Group.BINARY),
  MINIMUM(Group.BINARY),
  MULHI(Group.BINARY),
  MULTIPLY(Group.BINARY),
  OR(Group.BINARY),
  POWER(Group.BINARY),
  REMAINDER(Group.BINARY),
  SHIFT_LEFT(Group.BINARY),
  SHIFT_RIGHT_ARITHMETIC(Group.BINARY),
  SHIFT_RIGHT_LOGICAL(Group.BINARY),
  STOCHASTIC_CONVERT(Group.BINARY),
  SUBTRACT(Group.BINARY),
  XOR(Group.BINARY),

  CLAMP(Group.TERNARY),
  SELECT(Group.TERNARY),

  BITCAST(Group.MOVEMENT),
  BITCAST_CONVERT(Group.MOVEMENT),
  BROADCAST(Group.MOVEMENT),
  CONCATENATE(Group.MOVEMENT),
  COPY(Group.MOVEMENT),
  DYNAMIC_SLICE(Group.MOVEMENT),
  DYNAMIC_UPDATE_SLICE(Group.MOVEMENT),
  GATHER(Group.MOVEMENT),
  IOTA(Group.MOVEMENT),
  PAD(Group.MOVEMENT),
  RESHAPE(Group.MOVEMENT),
  REVERSE(Group.MOVEMENT),
  SLICE(Group.MOVEMENT),
  TRANSPOSE(Group.MOVEMENT),

  BATCH_NORM_GRAD(Group.COMPUTE),
  BATCH_NORM_INFERENCE(Group.COMPUTE),
  BATCH_NORM_TRAINING(Group.COMPUTE),
  CHOLESKY(Group.COMPUTE),
  CONVOLUTION(Group.COMPUTE),
  CUSTOM_CALL(Group.COMPUTE),
  DOT(Group.COMPUTE),
  FFT(Group.COMPUTE),
  MAP(Group.COMPUTE),
  RAGGED_DOT(Group.COMPUTE),
  REDUCE(Group.COMPUTE),
  REDUCE_WINDOW(Group.COMPUTE),
  RNG_BIT_GENERATOR(Group.COMPUTE),
  SCATTER(Group.COMPUTE),
  SELECT_AND_SCATTER(Group.COMPUTE),
  SORT(Group.COMPUTE),
  TOPK(Group.COMPUTE),
  TRIANGULAR_SOLVE(Group.COMPUTE),

  DYNAMIC_RESHAPE(Group.DYNAMIC_SHAPE),
  GET_DIMENSION_SIZE(Group.DYNAMIC_SHAPE),
  SET_DIMENSION_SIZE(Group.DYNAMIC_SHAPE),

  ADD_DEPENDENCY(Group.STRUCTURE),
  AFTER_ALL(Group.STRUCTURE),
  ASYNC_DONE(Group.STRUCTURE),
  ASYNC_START(Group.STRUCTURE),
  ASYNC_UPDATE(Group.STRUCTURE),
  CALL(Group.STRUCTURE),
  CONDITIONAL(Group.STRUCTURE),
  CONSTANT(Group.STRUCTURE),
  COPY_DONE(Group.STRUCTURE),
  COPY_START(Group.STRUCTURE),
  DOMAIN(Group.STRUCTURE),
  FUSION(Group.STRUCTURE),
  GET_TUPLE_ELEMENT(Group.STRUCTURE),
  OPT_BARRIER(Group.STRUCTURE),
  PARAMETER(Group.STRUCTURE),
  PARTITION_ID(Group.STRUCTURE),
  REPLICA_ID(Group.STRUCTURE),
  TUPLE(Group.STRUCTURE),
  WHILE(Group.STRUCTURE),

  ALL_GATHER(Group.COLLECTIVE),
  ALL_GATHER_DONE(Group.COLLECTIVE),
  ALL_GATHER_START(Group.COLLECTIVE),
  ALL_REDUCE(Group.COLLECTIVE),
  ALL_REDUCE_DONE(Group.COLLECTIVE),
  ALL_REDUCE_START(Group.COLLECTIVE),
  ALL_TO_ALL(Group.COLLECTIVE),
  COLLECTIVE_BROADCAST(Group.COLLECTIVE),
  COLLECTIVE_PERMUTE(Group.COLLECTIVE),
  COLLECTIVE_PERMUTE_DONE(Group.COLLECTIVE),
  COLLECTIVE_PERMUTE_START(Group.COLLECTIVE),
  REDUCE_SCATTER(Group.COLLECTIVE),

  INFEED(Group.EFFECT),
  OUTFEED(Group.EFFECT),
  RECV(Group.EFFECT),
  RECV_DONE(Group.EFFECT),
  RNG(Group.EFFECT),
  RNG_GET_AND_UPDATE_STATE(Group.EFFECT),
  SEND(Group.EFFECT),
  SEND_DONE(Group.EFFECT);

  /** Opcodes that passes and back ends treat alike. */
  public enum Group {
    UNARY,
    BINARY,
    TERNARY,
    MOVEMENT,
    COMPUTE,
    DYNAMIC_SHAPE,
    STRUCTURE,
    COLLECTIVE,
    EFFECT
  }

  private static final Map<String, Opcode> BY_NAME =
      Arrays.stream(values())
          .collect(Collectors.toUnmodifiableMap(Object::toString, opcode -> opcode));

  private final Group group;

  Opcode(Group group) {
    this.group = group;
  }

  /** The opcode that HLO spells {@code name}. */
  public static Optional<Opcode> named(String name) {
    return Optional.ofNullable(BY_NAME.get(name));
  }

  public Group group() {
    return group;
  }

  /** Whether each result element depends only on the operands' elements at its own index. */
  public boolean isElementwise() {
    return group == Group.UNARY || group == Group.BINARY || group == Group.TERNARY;
  }

  /**
   * Whether it must run exactly once, in order. Collectives count: other replicas wait for them.
   */
  public boolean hasEffect() {
    return group == Group.EFFECT || group == Group.COLLECTIVE;
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  /** Whether it is a part of an operation that is started and finished apart. */
  public boolean isAsynchronous() {
    return name().endsWith("_START") || name().endsWith("_DONE") || this == ASYNC_UPDATE;
  }
}
