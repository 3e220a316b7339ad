package dev.millrace.frontend.proto;

import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.build.Draft;
import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.Refusals;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Reads an {@code HloModuleProto}. Computations that the entry never reaches are left out. The
 * module is not safe to run until it has been verified.
 */
public final class ProtoModuleReader {
  private final ParseOptions options;
  private final Wire.Module module;
  private final Map<Long, Definition> definitions = new HashMap<>();
  private final ProtoDevices devices;
  private final ProtoInstructions instructions;
  private long count;

  private static final class Definition {
    final Wire.Function.Builder header = Wire.Function.newBuilder();
    final List<MemorySegment> operations = new ArrayList<>();
    @Nullable Computation built;
    boolean entered;
    int height;
  }

  private ProtoModuleReader(MemorySegment bytes, ParseOptions options) {
    this.options = options;
    Wire.Module.Builder header = Wire.Module.newBuilder();
    Messages.split(bytes, Wire.Module.COMPUTATIONS_FIELD_NUMBER, this::define, header);
    module = header.build();
    devices = new ProtoDevices(module);
    instructions = new ProtoInstructions(module, devices, options);
  }

  public static HloModule read(MemorySegment bytes, ParseOptions options) {
    ProtoModuleReader reader = new ProtoModuleReader(bytes, options);
    return reader.devices.module(reader.computation(reader.entry(), 0));
  }

  /** The module within an {@code HloProto}. */
  public static MemorySegment unwrap(MemorySegment dump) {
    AtomicReference<MemorySegment> module = new AtomicReference<>(MemorySegment.NULL);
    Messages.select(dump, Wire.Dump.MODULE_FIELD_NUMBER, module::set);
    return module.get();
  }

  /** Its id follows the computations and its name precedes them, so a cut between two shows. */
  private Definition entry() {
    Definition entry = definitions.get(module.getEntryId());
    String name = module.getEntryName();
    if (entry == null || !(name.isEmpty() || name.equals(entry.header.getName()))) {
      throw new HloException(
          Fault.HLO_SYNTAX,
          "the HLO proto is cut off or damaged: it lacks its entry " + Refusals.quote(name),
          0,
          0);
    }
    return entry;
  }

  private void define(MemorySegment bytes) {
    Definition definition = new Definition();
    countOne();
    Messages.split(
        bytes,
        Wire.Function.OPERATIONS_FIELD_NUMBER,
        operation -> {
          countOne();
          definition.operations.add(operation);
        },
        definition.header);
    if (definitions.put(definition.header.getId(), definition) != null) {
      throw Messages.invalid("two computations have the id " + definition.header.getId());
    }
  }

  private void countOne() {
    if (++count > options.instructions().maximum()) {
      throw new MillraceException(
          Fault.TOO_LARGE, options.instructions().exceededBy("the number of instructions"));
    }
  }

  private Definition definition(long id) {
    Definition definition = definitions.get(id);
    if (definition == null) {
      throw Messages.invalid("there is no computation with the id " + id);
    }
    return definition;
  }

  private Computation computation(Definition definition, int depth) {
    if (depth + definition.height > options.callDepth().maximum()) {
      throw new MillraceException(
          Fault.TOO_LARGE, options.callDepth().exceededBy("the nesting of calls"));
    }
    if (definition.built == null) {
      if (definition.entered) {
        throw Messages.invalid(
            "computation " + Refusals.quote(definition.header.getName()) + " depends on itself");
      }
      definition.entered = true;
      definition.built = build(definition, depth);
    }
    return definition.built;
  }

  private Computation build(Definition definition, int depth) {
    Draft draft = new Draft();
    Map<Integer, Instruction> byId = new HashMap<>();
    for (MemorySegment bytes : definition.operations) {
      Wire.Operation.Builder fields = Wire.Operation.newBuilder();
      AtomicReference<MemorySegment> literal = new AtomicReference<>(MemorySegment.NULL);
      Messages.split(bytes, Wire.Operation.LITERAL_FIELD_NUMBER, literal::set, fields);
      Wire.Operation it = fields.build();
      try {
        List<Computation> called = new ArrayList<>();
        for (long id : it.getCalledIdsList()) {
          called.add(computation(definition(id), depth + 1));
          definition.height = Math.max(definition.height, definition(id).height + 1);
        }
        List<Instruction> operands =
            it.getOperandIdsList().stream().map(id -> find(byId, id)).toList();
        Instruction made =
            instructions.add(it, literal.get(), operands, List.copyOf(called), draft);
        if (byId.put(localId(it.getId()), made) != null) {
          throw Messages.invalid("another instruction has its id");
        }
      } catch (HloException placed) {
        throw placed;
      } catch (MillraceException e) {
        throw new HloException(e.fault(), instructions.describe(it) + ": " + e.getMessage(), 0, 0);
      }
    }
    return draft.finishWhole(
        definition.header.getName(), find(byId, definition.header.getRootId()));
  }

  private static Instruction find(Map<Integer, Instruction> byId, long id) {
    Instruction instruction = byId.get(localId(id));
    if (instruction == null) {
      throw Messages.invalid("the instruction with the id " + id + " is used before it is defined");
    }
    return instruction;
  }

  /** Newer releases of XLA may put the computation's id in the upper half. */
  private static int localId(long id) {
    return (int) id;
  }
}
