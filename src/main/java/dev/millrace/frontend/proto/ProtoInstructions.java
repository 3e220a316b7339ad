package dev.millrace.frontend.proto;

import com.google.protobuf.ByteString;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.CallOptions;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Origin;
import dev.millrace.hlo.PythonFrames;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import dev.millrace.hlo.expand.Desugaring;
import dev.millrace.hlo.expand.Written;
import dev.millrace.hlo.text.OpMetadata;
import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.LiteralFormat;
import dev.millrace.tensor.format.ReadBudget;
import dev.millrace.tensor.format.Refusals;
import dev.millrace.tensor.format.SegmentInput;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;

/** Turns one serialized instruction into the instruction, or the several, that it means. */
final class ProtoInstructions {
  private static final int MAX_FRAMES = 32;

  private static final int LONGEST_FILE_NAME = 512;

  private final Wire.Module module;
  private final ProtoDevices devices;
  private final ProtoShapes shapes;
  private final ParseOptions options;
  private final Map<Long, CallOptions> sharedConfigurations = new HashMap<>();

  ProtoInstructions(Wire.Module module, ProtoDevices devices, ParseOptions options) {
    this.module = module;
    this.devices = devices;
    this.options = options;
    shapes = new ProtoShapes(options.tupleDepth());
  }

  Instruction add(
      Wire.Operation it,
      MemorySegment literal,
      List<Instruction> operands,
      List<Computation> called,
      Draft into) {
    Builder builder =
        new Builder(into, it.getName(), new Origin(0, 0, metadata(it.getMetadata()).annotations()));
    Shape shape = shapes.of(it.getShape());
    ProtoAttributes attributes = new ProtoAttributes(it, operands, called, devices);
    Instruction made =
        attributes
            .expansion()
            .map(new Written(builder, it.getOpcode(), shape, operands)::expand)
            .orElseGet(() -> plain(builder, shape, attributes, literal));
    devices.note(made, it);
    return made;
  }

  String describe(Wire.Operation it) {
    OpMetadata source = metadata(it.getMetadata());
    String file = source.sourceFile();
    return "instruction "
        + Refusals.quote(it.getName())
        + (file.isEmpty() || file.length() > LONGEST_FILE_NAME
            ? ""
            : " from " + file + ":" + source.sourceLine());
  }

  private Instruction plain(
      Builder builder, Shape shape, ProtoAttributes attributes, MemorySegment literal) {
    String spelling = attributes.it().getOpcode();
    Opcode opcode =
        Opcode.named(spelling)
            .orElseThrow(() -> Messages.unsupported("opcode " + Refusals.quote(spelling)));
    List<Instruction> operands =
        Desugaring.withScalarStarts(builder, opcode, attributes.operands());
    return switch (opcode) {
      case CONSTANT ->
          builder.make(opcode, shape, operands, new Attributes.Constant(value(literal, shape)));
      case CUSTOM_CALL -> Desugaring.customCall(builder, shape, operands, call(attributes));
      default -> Desugaring.make(builder, opcode, shape, operands, attributes.of(opcode));
    };
  }

  private Desugaring.Call call(ProtoAttributes attributes) {
    Wire.Operation it = attributes.it();
    if (!Desugaring.knows(it.getTarget())) {
      throw Messages.unsupported("custom-call target " + Refusals.quote(it.getTarget()));
    }
    return new Desugaring.Call(
        new Attributes.CustomCall(
            it.getTarget(),
            configuration(it),
            attributes.called(),
            devices.borderShardings(it, attributes.operands())),
        it.hasConvolution() ? Optional.of(attributes.convolution()) : Optional.empty());
  }

  private CallOptions configuration(Wire.Operation it) {
    Wire.Payload payload = it.getBackendConfigPayload();
    if (!payload.hasId()) {
      ByteString text = payload.hasValue() ? payload.getValue() : it.getBackendConfig();
      return CallOptions.parse(text.toStringUtf8());
    }
    if (payload.getId() < 0 || payload.getId() >= module.getPayloadsCount()) {
      throw Messages.invalid("the module lacks its backend_config");
    }
    return sharedConfigurations.computeIfAbsent(
        payload.getId(), id -> CallOptions.parse(module.getPayloads(id.intValue()).toStringUtf8()));
  }

  private Literal value(MemorySegment literal, Shape shape) {
    if (literal.byteSize() == 0 && shape instanceof ArrayShape array) {
      return options
          .elidedConstants()
          .orElseThrow(() -> Messages.unsupported("a constant whose value was left out"))
          .apply(array);
    }
    // An element takes a byte at least, so a shape that needs more is not worth allocating.
    AtomicLong room = new AtomicLong(literal.byteSize() * Long.BYTES);
    ReadBudget budget =
        bytes -> {
          if (room.addAndGet(-bytes) < 0) {
            throw Messages.invalid("its literal has less data than its shape takes");
          }
        };
    try {
      return LiteralFormat.PROTO.read(new SegmentInput(literal), null, budget).toLiteral(shape);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private OpMetadata metadata(Wire.Metadata metadata) {
    Wire.Frames tables = module.getFrames();
    List<OpMetadata> stack =
        Stream.iterate(
                entry(tables.getFramesList(), metadata.getFrameId()),
                Optional::isPresent,
                frame -> frame.flatMap(it -> entry(tables.getFramesList(), it.getParentId())))
            .limit(MAX_FRAMES)
            .flatMap(
                frame ->
                    frame.flatMap(it -> entry(tables.getPlacesList(), it.getPlaceId())).stream())
            .map(
                place ->
                    new OpMetadata(
                        metadata.getOpName(),
                        entry(tables.getFilesList(), place.getFileId()).orElse(""),
                        place.getLine()))
            .toList();
    return PythonFrames.own(stack, OpMetadata::sourceFile)
        .orElseGet(
            () ->
                new OpMetadata(
                    metadata.getOpName(), metadata.getSourceFile(), metadata.getSourceLine()));
  }

  private static <T> Optional<T> entry(List<T> table, int id) {
    return id >= 1 && id <= table.size() ? Optional.of(table.get(id - 1)) : Optional.empty();
  }
}
