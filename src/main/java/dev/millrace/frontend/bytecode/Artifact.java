package dev.millrace.frontend.bytecode;

import dev.millrace.hlo.HloException;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.format.Refusals;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** An artifact's header, its sections, and the tables of names that the rest refers to. */
final class Artifact {
  /** The newest release of StableHLO whose operations, types and attributes are all known. */
  static final String NEWEST_RELEASE = "1.20.0";

  /** What the versions of MLIR's bytecode added. */
  enum Feature {
    DIALECT_VERSIONS(1),
    ISOLATED_SECTIONS(2),
    USE_LISTS(3),
    OPTIONAL_ARGUMENT_LOCATIONS(4),
    PROPERTIES(5);

    final int since;

    Feature(int since) {
      this.since = since;
    }
  }

  /** The sections that a portable artifact needs. */
  enum Part {
    STRINGS(0),
    DIALECTS(1),
    ENTRIES(2),
    ENTRY_SIZES(3),
    OPERATIONS(4),
    PROPERTIES(8);

    final int id;

    Part(int id) {
      this.id = id;
    }
  }

  record OperationName(String dialect, String name) {
    @Override
    public String toString() {
      return dialect + "." + name;
    }
  }

  private static final byte[] MAGIC = {'M', 'L', (byte) 0xef, 'R'};
  private static final int NEWEST_BYTECODE = 6;
  private static final int LONGEST_PRODUCER = 64;
  private static final Pattern MAJOR_RELEASE = Pattern.compile("StableHLO_v(\\d{1,9})\\.");

  private final Allowance allowance;
  private final long version;
  private final String producer;
  private final Map<Integer, ByteCursor> sections = new HashMap<>();
  private final List<String> dialects = new ArrayList<>();
  private final List<OperationName> operationNames = new ArrayList<>();
  private final List<ByteCursor> properties = new ArrayList<>();
  private final ByteCursor stringData;
  private final long[] stringStarts;
  private final @Nullable String[] strings;

  Artifact(MemorySegment bytes, Allowance allowance) {
    this.allowance = allowance;
    ByteCursor in = new ByteCursor(bytes);
    for (byte expected : MAGIC) {
      if ((byte) in.nextByte() != expected) {
        throw in.damaged("it does not start as MLIR bytecode does");
      }
    }
    version = in.unsigned();
    producer = in.terminatedText(LONGEST_PRODUCER);
    checkVersion();
    while (in.remaining() > 0) {
      ByteCursor.Section section = in.section();
      if (sections.put(section.id(), section.content()) != null) {
        throw in.damaged("section " + section.id() + " comes twice");
      }
    }
    stringData = section(Part.STRINGS);
    strings = new String[allowance.count(stringData, stringData.unsigned())];
    stringStarts = readStringStarts();
    readDialects(section(Part.DIALECTS));
    if (has(Feature.PROPERTIES)) {
      readProperties(section(Part.PROPERTIES));
    }
  }

  boolean has(Feature feature) {
    return version >= feature.since;
  }

  ByteCursor section(Part part) {
    ByteCursor content = sections.get(part.id);
    if (content == null) {
      throw new HloException(
          Fault.HLO_SYNTAX,
          "the StableHLO artifact is cut off or damaged: it has no section of " + part,
          0,
          0);
    }
    return content;
  }

  String string(ByteCursor in, long index) {
    int at = in.index(index, strings.length, "string");
    // Each ends in a zero.
    long length = stringStarts[at + 1] - stringStarts[at] - 1;
    allowance.spendText(length);
    String text = strings[at];
    if (text == null) {
      text = stringData.part(stringStarts[at], length).text(length);
      strings[at] = text;
    }
    return text;
  }

  String dialect(ByteCursor in) {
    return dialects.get(in.index(in.unsigned(), dialects.size(), "dialect"));
  }

  OperationName operationName(ByteCursor in) {
    return operationNames.get(in.index(in.unsigned(), operationNames.size(), "operation"));
  }

  ByteCursor properties(ByteCursor in) {
    ByteCursor shared = properties.get(in.index(in.unsigned(), properties.size(), "property"));
    return shared.part(0, shared.remaining());
  }

  /** The refusal of something that a later release added. */
  HloException tooNew(String what) {
    return new HloException(
        Fault.UNSUPPORTED,
        ("not supported: %s. The artifact was written by %s, and Millrace reads StableHLO 0.9.0 to"
                + " %s: serialize it for one of those")
            .formatted(what, Refusals.quote(producer), NEWEST_RELEASE),
        0,
        0);
  }

  /** VHLO only grows within a major release, so a later minor one is judged by what it uses. */
  private void checkVersion() {
    if (version < 0 || version > NEWEST_BYTECODE) {
      throw tooNew("version " + Long.toUnsignedString(version) + " of MLIR's bytecode");
    }
    Matcher release = MAJOR_RELEASE.matcher(producer);
    if (release.lookingAt() && Integer.parseInt(release.group(1)) > 1) {
      throw tooNew("version " + release.group(1) + " of StableHLO");
    }
  }

  /** The lengths come last string first. */
  private long[] readStringStarts() {
    long[] starts = new long[strings.length + 1];
    for (int i = strings.length; i > 0; i--) {
      starts[i] = stringData.unsigned();
    }
    for (int i = 1; i <= strings.length; i++) {
      stringData.part(starts[i - 1], starts[i]);
      starts[i] += starts[i - 1];
    }
    return starts;
  }

  private void readDialects(ByteCursor in) {
    for (int left = allowance.count(in, in.unsigned()); left > 0; left--) {
      ByteCursor.Flagged name = flaggedSince(Feature.DIALECT_VERSIONS, in);
      dialects.add(string(in, name.value()));
      if (name.flag()) {
        in.section();
      }
    }
    if (has(Feature.OPTIONAL_ARGUMENT_LOCATIONS)) {
      // The same version added a count of all the names.
      in.unsigned();
    }
    while (in.remaining() > 0) {
      String dialect = dialect(in);
      for (int left = allowance.count(in, in.unsigned()); left > 0; left--) {
        allowance.spend(Long.BYTES);
        String name = string(in, flaggedSince(Feature.PROPERTIES, in).value());
        operationNames.add(new OperationName(dialect, name));
      }
    }
  }

  private ByteCursor.Flagged flaggedSince(Feature feature, ByteCursor in) {
    return has(feature) ? in.flagged() : new ByteCursor.Flagged(in.unsigned(), false);
  }

  private void readProperties(ByteCursor in) {
    int count = in.remaining() == 0 ? 0 : allowance.count(in, in.unsigned());
    while (properties.size() < count) {
      allowance.spend(Long.BYTES);
      properties.add(in.take(in.unsigned()));
    }
  }
}
