package dev.millrace.frontend.bytecode;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.MlirOperation;
import dev.millrace.frontend.mlir.SourceLocation;
import dev.millrace.frontend.mlir.Type;
import dev.millrace.hlo.HloException;
import dev.millrace.tensor.Fault;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** An artifact's attributes, locations and types. Each is decoded once, when it is first used. */
final class ArtifactEntries {
  private static final int LONGEST_NAME = 100;

  /** What an entry takes of the heap, in the items of an {@link Allowance}. */
  private static final int ENTRY_COST = 8;

  private final Artifact artifact;
  private final Allowance allowance;
  private final List<Entry> attributes = new ArrayList<>();
  private final List<Entry> types = new ArrayList<>();
  private int depth;

  /** The greatest depth that the entry now being decoded has reached, through those it holds. */
  private int reached;

  private static final class Entry {
    final String dialect;
    final ByteCursor bytes;
    final boolean isText;
    @Nullable Object value;
    @Nullable SourceLocation location;
    int height;
    long cost;

    Entry(String dialect, ByteCursor bytes, boolean isText) {
      this.dialect = dialect;
      this.bytes = bytes;
      this.isText = isText;
    }
  }

  ArtifactEntries(Artifact artifact, Allowance allowance) {
    this.artifact = artifact;
    this.allowance = allowance;
    ByteCursor sizes = artifact.section(Artifact.Part.ENTRY_SIZES);
    ByteCursor data = artifact.section(Artifact.Part.ENTRIES);
    long attributeCount = sizes.unsigned();
    long typeCount = sizes.unsigned();
    list(attributes, allowance.count(sizes, attributeCount), sizes, data);
    list(types, allowance.count(sizes, typeCount), sizes, data);
  }

  EntryReader at(ByteCursor in) {
    return new EntryReader(in, this, artifact, allowance);
  }

  Attribute attribute(ByteCursor in, long index) {
    Entry entry = attributes.get(in.index(index, attributes.size(), "attribute"));
    return (Attribute) resolve(entry, Attribute.Opaque::new, ArtifactEntries::decodeAttribute);
  }

  Type type(ByteCursor in, long index) {
    Entry entry = types.get(in.index(index, types.size(), "type"));
    return (Type) resolve(entry, BuiltinDialect::namedType, ArtifactEntries::decodeType);
  }

  /** A call stack may be of any depth. Its far end is left out. */
  SourceLocation location(ByteCursor in, long index) {
    Entry entry = attributes.get(in.index(index, attributes.size(), "location"));
    if (entry.location == null && !entry.isText && depth < MlirOperation.MAX_DEPTH / 2) {
      // Whatever leads back here finds this.
      entry.location = SourceLocation.UNKNOWN;
      depth++;
      entry.location = BuiltinDialect.location(open(entry));
      depth--;
    }
    SourceLocation location = entry.location == null ? SourceLocation.UNKNOWN : entry.location;
    allowance.spendText(location.name().length());
    return location;
  }

  private Object resolve(
      Entry entry,
      Function<String, Object> ofText,
      BiFunction<String, EntryReader, Object> decoder) {
    if (depth + entry.height >= MlirOperation.MAX_DEPTH) {
      throw new HloException(
          Fault.TOO_LARGE,
          "the artifact's types or attributes nest deeper than " + MlirOperation.MAX_DEPTH,
          0,
          0);
    }
    if (entry.value == null) {
      long before = allowance.spent();
      int outer = reached;
      reached = ++depth;
      EntryReader in = open(entry);
      entry.value =
          entry.isText
              ? ofText.apply(in.bytes().terminatedText(LONGEST_NAME))
              : decoder.apply(entry.dialect, in);
      entry.height = reached - --depth;
      entry.cost = allowance.spent() - before;
      reached = outer;
    } else {
      allowance.spend(entry.cost);
    }
    reached = Math.max(reached, depth + entry.height);
    return entry.value;
  }

  private EntryReader open(Entry entry) {
    return at(entry.bytes.part(0, entry.bytes.remaining()));
  }

  private static Attribute decodeAttribute(String dialect, EntryReader in) {
    return switch (dialect) {
      case "vhlo" -> VhloDialect.attribute(in);
      case "builtin" -> BuiltinDialect.attribute(in);
      case "sdy" -> ShardyDialect.attribute(in);
      default -> new Attribute.Opaque("an attribute of the dialect " + dialect);
    };
  }

  private static Type decodeType(String dialect, EntryReader in) {
    return switch (dialect) {
      case "vhlo" -> VhloDialect.type(in);
      case "builtin" -> BuiltinDialect.type(in);
      // Shardy's operations take StableHLO's own token, which is the first of its types.
      default ->
          dialect.equals("stablehlo") && in.code() == 0
              ? new Type.Token()
              : new Type.Other("a type of the dialect " + dialect);
    };
  }

  private void list(List<Entry> entries, int count, ByteCursor sizes, ByteCursor data) {
    allowance.spend((long) count * ENTRY_COST);
    while (entries.size() < count) {
      String dialect = artifact.dialect(sizes);
      for (int left = sizes.index(sizes.unsigned(), count - entries.size() + 1, "entry");
          left > 0;
          left--) {
        ByteCursor.Flagged size = sizes.flagged();
        entries.add(new Entry(dialect, data.take(size.value()), !size.flag()));
      }
    }
  }
}
