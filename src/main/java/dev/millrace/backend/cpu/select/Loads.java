package dev.millrace.backend.cpu.select;

import static dev.millrace.backend.cpu.machine.RegisterType.XMM;
import static dev.millrace.backend.cpu.machine.VirtualOperand.immediate;
import static dev.millrace.compiler.kernel.ValueType.I32;

import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.machine.RegisterType;
import dev.millrace.backend.cpu.machine.VirtualOperand;
import dev.millrace.backend.cpu.x86.Mnemonic;
import dev.millrace.compiler.kernel.Body;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.device.host.RawMemory;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Reads operands in the cheapest way that the lanes' addresses allow: a broadcast, one vector, a
 * permutation of a few, a share of a transposition, or a gather. A read may run up to a vector past
 * the elements that it is for.
 */
final class Loads {
  /** How far outside an operand an element may lie for a vector around it to be readable. */
  private static final int HARMLESS_BYTES = RawMemory.SLACK_BYTES - 64;

  private static final int QUAD = 4;

  private final Selector selector;
  private final Scalars scalars;
  private final IndexSelection indexing;
  private final Body body;
  private final VectorUnit unit;
  private @Nullable Set<Node> bodyNodes;

  Loads(Selector selector, IndexSelection indexing, Body body) {
    this.selector = selector;
    this.scalars = selector.scalars;
    this.indexing = indexing;
    this.body = body;
    this.unit = selector.vector.unit;
  }

  Reg read(Node.Load load) {
    if (!indexing.varies(load.index())) {
      return element(load.storage(), start(load, 0, 1));
    }
    long[] offsets = indexing.offsets(load.index());
    if (offsets == null) {
      return gather(load);
    }
    Spread spread = new Spread(offsets);
    if (spread.isContiguous()) {
      return vector(load.storage(), start(load, spread.least(), spread.lanes()), spread.lanes());
    }
    if (strays(load)) {
      return gather(load);
    }
    int column = columnInQuad(load, spread);
    if (column >= 0) {
      return transposed(load, spread, column);
    }
    return spread.vectors(elementsPerVector(load.type())) <= Spread.MAX_VECTORS
        ? permuted(load, spread)
        : gather(load);
  }

  private static boolean strays(Node.Load load) {
    int harmless = HARMLESS_BYTES / load.storage().bytes();
    return load.index().min() < -harmless || load.index().max() - harmless >= load.limit();
  }

  /** The address of a run of elements, or some safe one if all of them are outside the operand. */
  private VirtualOperand.Memory start(Node.Load load, long offset, int count) {
    int bytes = load.storage().bytes();
    Index first = indexing.shared(load.index()).plus(offset);
    if (!strays(load)) {
      return indexing.address(load.operand(), bytes, first);
    }
    Reg last = indexing.general(first.plus(count - 1));
    Reg safe = scalars.and(last, scalars.within(last, load.limit() + count - 1));
    Place place = selector.places.apply(load.operand());
    return scalars.memory(place.base(), safe, bytes, place.offset() - (count - 1L) * bytes);
  }

  private Reg element(Storage storage, VirtualOperand.Memory from) {
    VectorUnit uniform = selector.uniform.unit;
    if (storage.bytes() >= Integer.BYTES) {
      return uniform.broadcast(storage.valueType(), from);
    }
    Mnemonic load = storage.bytes() == 1 ? Mnemonic.VPBROADCASTB : Mnemonic.VPBROADCASTW;
    return uniform.op(extension(storage), I32, uniform.op(load, I32, from));
  }

  private Reg vector(Storage storage, VirtualOperand.Memory from, int count) {
    ValueType type = storage.valueType();
    if (storage.bytes() < Integer.BYTES) {
      return unit.op(extension(storage), type, from);
    }
    if (count == elementsPerVector(type)) {
      return unit.op(Mnemonic.VMOVUPS, type, from);
    }
    // What lies beyond would be readable, but as floats it might be subnormal, which is slow. A
    // plain move can take its value from a store just before it, and a masked one has to wait.
    int bytes = count * storage.bytes();
    if (Integer.bitCount(bytes) > 1) {
      return unit.load(type, from, VectorUnit.firstLanes(count));
    }
    Reg exact =
        bytes >= XMM.bytes()
            ? unit.code.value(Mnemonic.VMOVUPS, RegisterType.vector(bytes), from)
            : unit.code.value(bytes == Long.BYTES ? Mnemonic.VMOVQ : Mnemonic.VMOVD, XMM, from);
    return exact.as(unit.registers(type));
  }

  private Reg permuted(Node.Load load, Spread spread) {
    ValueType type = load.type();
    int elements = elementsPerVector(type);
    int vectors = (int) spread.vectors(elements);
    int[] distances = spread.distances();
    Reg first = window(load, spread.least());
    if (vectors == 1) {
      return unit.permute(type, first, distances);
    }
    int[] origins = Arrays.stream(distances).map(distance -> distance % (2 * elements)).toArray();
    Reg low = unit.permute(type, first, window(load, spread.least() + elements), origins);
    if (vectors == 2) {
      return low;
    }
    Reg third = window(load, spread.least() + 2L * elements);
    Reg high =
        vectors == 3
            ? unit.permute(type, third, origins)
            : unit.permute(type, third, window(load, spread.least() + 3L * elements), origins);
    long inHigh =
        IntStream.range(0, distances.length)
            .filter(lane -> distances[lane] >= 2 * elements)
            .mapToLong(lane -> 1L << lane)
            .sum();
    return unit.select(unit.booleans(inHigh), type, high, low);
  }

  private Reg window(Node.Load load, long offset) {
    return vector(load.storage(), start(load, offset, 1), elementsPerVector(load.type()));
  }

  /**
   * Which of four loads of adjacent elements this one is, or -1 if the body lacks the others. Such
   * fours are counted from the lowest address of a run.
   */
  private int columnInQuad(Node.Load load, Spread spread) {
    if (load.storage().bytes() != Integer.BYTES || spread.lanes() < QUAD) {
      return -1;
    }
    int before = 0;
    while (hasNeighbour(load, -before - 1)) {
      before++;
    }
    int column = before % QUAD;
    return IntStream.range(column, QUAD).allMatch(next -> hasNeighbour(load, next - column))
        ? column
        : -1;
  }

  private boolean hasNeighbour(Node.Load load, int distance) {
    if (bodyNodes == null) {
      bodyNodes = new HashSet<>(body.nodes());
    }
    Index index = load.index().plus(distance);
    return bodyNodes.contains(new Node.Load(load.operand(), load.storage(), index, load.limit()));
  }

  /**
   * Reads four elements for each lane and transposes them in blocks of four by four. All but the
   * last instruction are the same for the neighbouring loads, which therefore share them.
   */
  private Reg transposed(Node.Load load, Spread spread, int column) {
    VirtualOperand.Memory start = start(load, -column, 1);
    Reg[] rows = new Reg[QUAD];
    for (int lane = 0; lane < spread.lanes(); lane++) {
      VirtualOperand from = scalars.after(start, spread.offset(lane) * Integer.BYTES);
      rows[lane % QUAD] =
          lane < QUAD
              ? unit.code.value(Mnemonic.VMOVUPS, XMM, from).as(unit.registers(I32))
              : unit.op(Mnemonic.VINSERTF128, I32, rows[lane % QUAD], from, immediate(lane / QUAD));
    }
    Mnemonic pairs = column < 2 ? Mnemonic.VUNPCKLPS : Mnemonic.VUNPCKHPS;
    return unit.op(
        column % 2 == 0 ? Mnemonic.VUNPCKLPD : Mnemonic.VUNPCKHPD,
        I32,
        unit.op(pairs, I32, rows[0], rows[1]),
        unit.op(pairs, I32, rows[2], rows[3]));
  }

  private Reg gather(Node.Load load) {
    Index index = load.index();
    int bytes = load.storage().bytes();
    Reg active = unit.booleans(VectorUnit.firstLanes(indexing.lanesInUse(index)));
    if (strays(load)) {
      active = unit.logic(Op.AND, active, indexing.within(selector.vector, index, load.limit()));
    }
    Index varying = indexing.varying(index);
    ValueType indexType = IndexSelection.typeFor(varying);
    VirtualOperand.Memory start =
        scalars.withoutIndex(indexing.address(load.operand(), bytes, indexing.shared(index)));
    Reg offsets = indexing.integer(selector.vector, indexType, varying);
    Mnemonic narrow = indexType.isWide() ? Mnemonic.VPGATHERQD : Mnemonic.VPGATHERDD;
    Mnemonic wide = indexType.isWide() ? Mnemonic.VPGATHERQQ : Mnemonic.VPGATHERDQ;
    Reg words =
        unit.gather(
            load.type().isWide() ? wide : narrow,
            load.type(),
            scalars.memory(start.base(), offsets, bytes, start.displacement()),
            active);
    if (bytes >= Integer.BYTES) {
      return words;
    }
    IntegerSelection integers = selector.vector.integers;
    int unused = Integer.SIZE - bytes * Byte.SIZE;
    boolean signed = load.storage() == Storage.S8 || load.storage() == Storage.S16;
    return signed
        ? integers.apply(
            Op.SHIFT_RIGHT, I32, integers.apply(Op.SHIFT_LEFT, I32, words, unused), unused)
        : integers.apply(Op.AND, I32, words, -1 >>> unused);
  }

  private int elementsPerVector(ValueType type) {
    return unit.registers(type).bytes() / VectorUnit.bytesOf(type);
  }

  private static Mnemonic extension(Storage narrow) {
    return switch (narrow) {
      case S8 -> Mnemonic.VPMOVSXBD;
      case U8 -> Mnemonic.VPMOVZXBD;
      case S16 -> Mnemonic.VPMOVSXWD;
      case U16 -> Mnemonic.VPMOVZXWD;
      case I32, I64, F32, F64 -> throw new IllegalArgumentException(narrow + " is not narrow");
    };
  }
}
