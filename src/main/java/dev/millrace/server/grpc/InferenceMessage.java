package dev.millrace.server.grpc;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import dev.millrace.server.grpc.InferenceMessages.InferParameter;
import dev.millrace.server.grpc.InferenceMessages.InferTensorContents;
import dev.millrace.server.grpc.InferenceMessages.ModelInferRequest;
import dev.millrace.server.grpc.InferenceMessages.ModelInferRequest.InputTensor;
import dev.millrace.server.grpc.InferenceMessages.ModelInferResponse;
import dev.millrace.server.inference.InferenceParameters;
import dev.millrace.server.inference.InferenceRequest;
import dev.millrace.server.inference.InferenceResponse;
import dev.millrace.server.inference.InferenceService;
import dev.millrace.server.inference.OutputTensor;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.format.RawFormat;
import dev.millrace.tensor.format.ReadBudget;
import dev.millrace.tensor.format.Refusals;
import io.grpc.Context;
import io.grpc.Deadline;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.function.IntToLongFunction;

/** Tells the service what a message asks for, and makes a message of the answer. */
record InferenceMessage(ModelInferRequest message, ReadBudget budget)
    implements InferenceService.RequestReader {

  /** The field of an input's contents that its datatype reads, with each element's bits. */
  private record Elements(String field, int count, IntToLongFunction bits) {}

  @Override
  public void readInto(InferenceRequest request) throws IOException {
    request.id(message.getId());
    request.parameters(parameters(message.getParametersMap()));
    message
        .getOutputsList()
        .forEach(it -> request.output(it.getName(), parameters(it.getParametersMap())));
    int raw = message.getRawInputContentsCount();
    if (raw > 0 && raw != message.getInputsCount()) {
      throw Refusals.invalid(
          "raw_input_contents has %d entries for %d inputs; give one for each, or none"
              .formatted(raw, message.getInputsCount()));
    }
    for (int i = 0; i < message.getInputsCount(); i++) {
      InputTensor input = message.getInputs(i);
      int index = i;
      request.input(
          input.getName(), input.getDatatype(), input.getShapeList(), shape -> read(index, shape));
    }
    Context call = Context.current();
    request.cancelWhen(call::isCancelled);
    Deadline deadline = call.getDeadline();
    if (deadline != null) {
      request.timeout(Duration.ofNanos(Math.max(1, deadline.timeRemaining(NANOSECONDS))));
    }
  }

  static ModelInferResponse reply(InferenceResponse response, MessageMeter meter) {
    ModelInferResponse.Builder reply =
        ModelInferResponse.newBuilder()
            .setModelName(response.model())
            .setModelVersion(response.version())
            .setId(response.id());
    for (OutputTensor output : response.outputs()) {
      MemorySegment bytes = output.bytes();
      meter.chargeReply(bytes.byteSize());
      reply
          .addOutputsBuilder()
          .setName(output.name())
          .setDatatype(output.datatype())
          .addAllShape(output.shape());
      reply.addRawOutputContents(
          bytes.isNative()
              ? UnsafeByteOperations.unsafeWrap(bytes.asByteBuffer())
              : UnsafeByteOperations.unsafeWrap(bytes.toArray(JAVA_BYTE)));
    }
    return reply.build();
  }

  private ArrayLiteral read(int index, ArrayShape shape) throws IOException {
    InputTensor input = message.getInputs(index);
    parameters(input.getParametersMap());
    if (message.getRawInputContentsCount() == 0) {
      return fromContents(input.getContents(), shape);
    }
    ByteString bytes = message.getRawInputContents(index);
    if (input.getContents().getSerializedSize() > 0) {
      throw Refusals.invalid("it has contents as well as raw_input_contents");
    }
    if (bytes.size() != shape.byteSize()) {
      throw Refusals.invalid(
          "%s takes %d bytes, but %d came".formatted(shape, shape.byteSize(), bytes.size()));
    }
    return RawFormat.readArray(bytes.newInput(), shape, budget);
  }

  private ArrayLiteral fromContents(InferTensorContents contents, ArrayShape shape) {
    Elements elements = elements(contents, shape);
    if (elements.count() != shape.elementCount()) {
      throw Refusals.invalid(
          "%s takes %d values in %s, but %d came"
              .formatted(shape, shape.elementCount(), elements.field(), elements.count()));
    }
    ArrayLiteral array = budget.allocate(shape);
    for (int i = 0; i < elements.count(); i++) {
      long bits = elements.bits().applyAsLong(i);
      if (shape.type().isInteger() && shape.type().wrap(bits) != bits) {
        throw Refusals.invalid("element %d: %d does not fit %s".formatted(i, bits, shape.type()));
      }
      array.setLong(i, bits);
    }
    return array;
  }

  private static Elements elements(InferTensorContents it, ArrayShape shape) {
    return switch (shape.type()) {
      case PRED ->
          new Elements(
              "bool_contents", it.getBoolContentsCount(), i -> it.getBoolContents(i) ? 1 : 0);
      case S8, S16, S32 ->
          new Elements("int_contents", it.getIntContentsCount(), it::getIntContents);
      case S64 -> new Elements("int64_contents", it.getInt64ContentsCount(), it::getInt64Contents);
      case U8, U16, U32 ->
          new Elements(
              "uint_contents",
              it.getUintContentsCount(),
              i -> Integer.toUnsignedLong(it.getUintContents(i)));
      case U64 ->
          new Elements("uint64_contents", it.getUint64ContentsCount(), it::getUint64Contents);
      case F32 ->
          new Elements(
              "fp32_contents",
              it.getFp32ContentsCount(),
              i -> Float.floatToRawIntBits(it.getFp32Contents(i)));
      case F64 ->
          new Elements(
              "fp64_contents",
              it.getFp64ContentsCount(),
              i -> Double.doubleToRawLongBits(it.getFp64Contents(i)));
      default -> throw Refusals.invalid(shape.type() + " comes only in raw_input_contents");
    };
  }

  private static InferenceParameters parameters(Map<String, InferParameter> given) {
    Map<String, Object> values = new HashMap<>();
    given.forEach(
        (name, value) ->
            values.put(
                name,
                switch (value.getParameterChoiceCase()) {
                  case BOOL_PARAM -> value.getBoolParam();
                  case INT64_PARAM -> value.getInt64Param();
                  case UINT64_PARAM -> value.getUint64Param();
                  case STRING_PARAM -> "a string";
                  case DOUBLE_PARAM -> "a double";
                  case PARAMETERCHOICE_NOT_SET -> "nothing";
                }));
    return new InferenceParameters(values);
  }
}
