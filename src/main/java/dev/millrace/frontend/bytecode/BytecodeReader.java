package dev.millrace.frontend.bytecode;

import dev.millrace.frontend.bytecode.Artifact.Feature;
import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.MlirOperation;
import dev.millrace.frontend.mlir.MlirRegion;
import dev.millrace.frontend.mlir.SourceLocation;
import dev.millrace.frontend.mlir.SsaValue;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.tensor.Fault;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Reads a portable artifact. Its constants stay where they lie among its bytes. */
public final class BytecodeReader {
  private static final int HAS_ATTRIBUTES = 0x01;
  private static final int HAS_RESULTS = 0x02;
  private static final int HAS_OPERANDS = 0x04;
  private static final int HAS_SUCCESSORS = 0x08;
  private static final int HAS_REGIONS = 0x10;
  private static final int HAS_USE_LISTS = 0x20;
  private static final int HAS_PROPERTIES = 0x40;

  private final Allowance allowance;
  private final Artifact artifact;
  private final ArtifactEntries entries;
  private int depth;

  /**
   * A region's share of the values in scope. It sets its numbers aside before the regions within it
   * take theirs.
   */
  private static final class Scope {
    final List<@Nullable SsaValue> values;
    int next;

    Scope(List<@Nullable SsaValue> values) {
      this.values = values;
      next = values.size();
    }

    void define(List<SsaValue> defined, ByteCursor in) {
      defined.forEach(value -> values.set(in.index(next++, values.size(), "value"), value));
    }

    SsaValue use(ByteCursor in) {
      SsaValue value = values.get(in.index(in.unsigned(), values.size(), "value"));
      if (value == null) {
        throw in.damaged("a value is used before it is defined");
      }
      return value;
    }
  }

  private BytecodeReader(MemorySegment bytes, ParseOptions options) {
    allowance = new Allowance(options);
    artifact = new Artifact(bytes, allowance);
    entries = new ArtifactEntries(artifact, allowance);
  }

  /** The {@code builtin.module}, with its operations under StableHLO's names. */
  public static MlirOperation read(MemorySegment bytes, ParseOptions options) {
    return new BytecodeReader(bytes, options).module();
  }

  private MlirOperation module() {
    ByteCursor in = artifact.section(Artifact.Part.OPERATIONS);
    List<MlirOperation> top = block(entries.at(in), new Scope(new ArrayList<>()), "").operations();
    if (top.size() != 1 || !top.getFirst().name().equals("builtin.module")) {
      throw in.damaged("expected one module");
    }
    return top.getFirst();
  }

  private List<MlirRegion> regions(EntryReader outer, Scope scope, String parent) {
    if (++depth > MlirOperation.MAX_DEPTH) {
      throw new HloException(
          Fault.TOO_LARGE,
          "the artifact's regions nest deeper than " + MlirOperation.MAX_DEPTH,
          0,
          0);
    }
    ByteCursor.Flagged count = outer.bytes().flagged();
    boolean isolated = count.flag();
    EntryReader in =
        isolated && artifact.has(Feature.ISOLATED_SECTIONS)
            ? entries.at(outer.bytes().section().content())
            : outer;
    List<@Nullable SsaValue> visible = isolated ? new ArrayList<>() : scope.values;
    List<MlirRegion> regions = in.list(count.value(), () -> region(in, visible, parent));
    depth--;
    return regions;
  }

  private MlirRegion region(EntryReader in, List<@Nullable SsaValue> visible, String parent) {
    allowance.spendOperation();
    long blocks = in.unsigned();
    if (blocks == 0) {
      return new MlirRegion(List.of(), List.of());
    }
    if (blocks != 1) {
      throw branches();
    }
    int first = visible.size();
    Scope scope = new Scope(visible);
    visible.addAll(Collections.nCopies(allowance.count(in.bytes(), in.unsigned()), null));
    MlirRegion region = block(in, scope, parent);
    visible.subList(first, visible.size()).clear();
    return region;
  }

  private MlirRegion block(EntryReader in, Scope scope, String parent) {
    ByteCursor.Flagged count = in.bytes().flagged();
    List<SsaValue> arguments = count.flag() ? in.list(() -> argument(in)) : List.of();
    scope.define(arguments, in.bytes());
    if (count.flag() && artifact.has(Feature.USE_LISTS) && in.bytes().nextByte() != 0) {
      skipUseLists(in, arguments.size());
    }
    List<MlirOperation> operations = new ArrayList<>();
    for (int left = allowance.count(in.bytes(), count.value()); left > 0; left--) {
      MlirOperation operation = operation(in, scope, parent);
      // Where VHLO meets Shardy, a cast changes the dialect of a value's type and nothing else.
      if (operation.name().equals(KnownOperations.CAST)) {
        scope.define(operation.operands(), in.bytes());
      } else {
        scope.define(operation.results(), in.bytes());
        operations.add(operation);
      }
    }
    return new MlirRegion(arguments, operations);
  }

  private SsaValue argument(EntryReader in) {
    if (!artifact.has(Feature.OPTIONAL_ARGUMENT_LOCATIONS)) {
      return new SsaValue(in.type(), in.location());
    }
    ByteCursor.Flagged type = in.bytes().flagged();
    return new SsaValue(
        entries.type(in.bytes(), type.value()),
        type.flag() ? in.location() : SourceLocation.UNKNOWN);
  }

  private MlirOperation operation(EntryReader in, Scope scope, String parent) {
    allowance.spendOperation();
    KnownOperations.Definition definition =
        KnownOperations.find(artifact.operationName(in.bytes()), artifact);
    String name = definition.nameWithin(parent);
    int parts = in.bytes().nextByte();
    SourceLocation location = in.location();
    Map<String, Attribute> attributes = new HashMap<>();
    if ((parts & HAS_ATTRIBUTES) != 0) {
      attributes.putAll(in.fields());
    }
    if ((parts & HAS_PROPERTIES) != 0) {
      definition.readProperties(entries.at(artifact.properties(in.bytes())), attributes);
    }
    List<SsaValue> results =
        (parts & HAS_RESULTS) != 0 ? in.list(() -> new SsaValue(in.type())) : List.of();
    List<SsaValue> operands =
        (parts & HAS_OPERANDS) != 0 ? in.list(() -> scope.use(in.bytes())) : List.of();
    if ((parts & HAS_SUCCESSORS) != 0) {
      throw branches();
    }
    if ((parts & HAS_USE_LISTS) != 0) {
      skipUseLists(in, results.size());
    }
    List<MlirRegion> regions = (parts & HAS_REGIONS) != 0 ? regions(in, scope, name) : List.of();
    return new MlirOperation(name, operands, results, attributes, regions, location, 0, 0);
  }

  /** The order of a value's uses matters only to MLIR's own passes. */
  private static void skipUseLists(EntryReader in, int values) {
    in.list(
        values > 1 ? in.unsigned() : 1,
        () -> {
          if (values > 1) {
            in.unsigned();
          }
          return in.list(in.bytes().flagged().value(), in::unsigned).size();
        });
  }

  private static HloException branches() {
    return new HloException(Fault.UNSUPPORTED, "not supported: a region of several blocks", 0, 0);
  }
}
