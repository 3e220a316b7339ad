package dev.millrace.backend.cpu.sort;

import static dev.millrace.backend.cpu.x86.Gpr.R10;
import static dev.millrace.backend.cpu.x86.Gpr.R11;
import static dev.millrace.backend.cpu.x86.Gpr.R12;
import static dev.millrace.backend.cpu.x86.Gpr.R8;
import static dev.millrace.backend.cpu.x86.Gpr.R9;
import static dev.millrace.backend.cpu.x86.Gpr.RAX;
import static dev.millrace.backend.cpu.x86.Gpr.RCX;
import static dev.millrace.backend.cpu.x86.Gpr.RDI;
import static dev.millrace.backend.cpu.x86.Gpr.RDX;
import static dev.millrace.backend.cpu.x86.Gpr.RSI;
import static dev.millrace.backend.cpu.x86.Mnemonic.ADD;
import static dev.millrace.backend.cpu.x86.Mnemonic.LEA;
import static dev.millrace.backend.cpu.x86.Mnemonic.MOV;
import static dev.millrace.backend.cpu.x86.Mnemonic.MOV32;
import static dev.millrace.backend.cpu.x86.Mnemonic.MOVSXD;
import static dev.millrace.backend.cpu.x86.Mnemonic.MOVZX16;
import static dev.millrace.backend.cpu.x86.Mnemonic.SHL;
import static dev.millrace.backend.cpu.x86.Mnemonic.VBROADCASTSD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VMAXPD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VMINPD;
import static dev.millrace.backend.cpu.x86.Mnemonic.VMOVUPS;

import dev.millrace.backend.cpu.x86.Address;
import dev.millrace.backend.cpu.x86.Assembler;
import dev.millrace.backend.cpu.x86.Gpr;
import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.backend.cpu.x86.Loops;
import dev.millrace.backend.cpu.x86.Vec;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * A bitonic network that sorts one row of 32-bit keys in each lane of a vector, so it needs no
 * shuffles. A key and its position share the mantissa of one double, which makes the sort stable
 * and lets it use the float minimum and maximum, the fastest that all processors have.
 *
 * <p>The function takes the first row's keys, that row's output, and scratch. Every comparator puts
 * the smaller word first, so the padding up to a power of two never moves, and blocks of nothing
 * else are skipped.
 */
final class NetworkCode {
  static final int MAX_KEYS = 1 << 13;

  private static final int POSITION_BITS = Short.SIZE;

  /** Adding any key and position to these bits leaves an ordinary, positive double. */
  private static final long ORIGIN = Double.doubleToRawLongBits(1.5);

  /** A block of this size stays in the first-level cache through all of its passes. */
  private static final int BLOCK_BYTES = 16 << 10;

  private final Assembler code;
  private final int length;
  private final int keep;
  private final int vectorBytes;

  /** The stages of the network that one pass does in registers. */
  private final int depth;

  NetworkCode(Assembler code, int length, int keep) {
    this.code = code;
    this.length = length;
    this.keep = keep;
    this.vectorBytes = code.isa().vectorBytes();
    this.depth = log2(code.isa().vectorRegisters()) - 1;
  }

  /** The rows that one call sorts. */
  static int rows(Isa isa) {
    return isa.vectorBytes() / Double.BYTES;
  }

  static long scratchBytes(Isa isa, int length) {
    return (long) isa.vectorBytes() << log2(length);
  }

  void emit() {
    code.enter(0);
    pack();
    int levels = log2(length);
    int cached = Math.min(levels, log2(BLOCK_BYTES / vectorBytes));
    eachCachedBlock(cached, () -> sortBlock(cached));
    for (int level = cached + 1; level <= levels; level++) {
      int left = level;
      for (; left > cached; left -= depth) {
        pass(RDX, Math.ceilDiv(length, 1 << left), left, left == level);
      }
      int rest = left;
      eachCachedBlock(cached, () -> passes(cached, rest, false));
    }
    unpack();
    code.leave();
  }

  private void pack() {
    code.emit(MOV, R8, RDX);
    code.emit(MOV, R9, ORIGIN);
    Loops.repeat(
        code,
        RCX,
        length,
        () -> {
          for (long row = 0; row < rows(code.isa()); row++) {
            code.emit(MOVSXD, RAX, Address.at(RDI, row * length * Integer.BYTES));
            code.emit(SHL, RAX, POSITION_BITS);
            code.emit(ADD, RAX, R9);
            code.emit(MOV, Address.at(R8, row * Double.BYTES), RAX);
          }
          code.emit(ADD, RDI, Integer.BYTES);
          code.emit(ADD, R8, vectorBytes);
          code.emit(ADD, R9, 1);
        });
    Vec infinity = new Vec(0, vectorBytes);
    code.emit(VBROADCASTSD, infinity, code.constantWords(0, 0x7FF0_0000));
    Loops.repeat(
        code,
        RCX,
        (1L << log2(length)) - length,
        () -> {
          code.emit(VMOVUPS, Address.at(R8, 0), infinity);
          code.emit(ADD, R8, vectorBytes);
        });
  }

  private void unpack() {
    Loops.repeat(
        code,
        RCX,
        keep,
        () -> {
          for (long row = 0; row < rows(code.isa()); row++) {
            code.emit(MOVZX16, RAX, Address.at(RDX, row * Double.BYTES));
            code.emit(MOV32, Address.at(RSI, row * keep * Integer.BYTES), RAX);
          }
          code.emit(ADD, RDX, vectorBytes);
          code.emit(ADD, RSI, Integer.BYTES);
        });
  }

  /** Runs code with R11 at each block of {@code 2^cached} vectors. */
  private void eachCachedBlock(int cached, Runnable body) {
    code.emit(MOV, R11, RDX);
    Loops.repeat(
        code,
        R12,
        Math.ceilDiv(length, 1 << cached),
        () -> {
          body.run();
          code.emit(ADD, R11, (long) vectorBytes << cached);
        });
  }

  private void sortBlock(int cached) {
    int inRegisters = Math.min(depth, cached);
    code.emit(MOV, R8, R11);
    Loops.repeat(
        code,
        RCX,
        1L << (cached - inRegisters),
        () -> {
          List<Address> places = new ArrayList<>();
          for (long i = 0; i < 1 << inRegisters; i++) {
            places.add(Address.at(R8, i * vectorBytes));
          }
          List<Vec> vectors = load(places);
          for (int level = 1; level <= inRegisters; level++) {
            merge(vectors, level, true);
          }
          store(places, vectors);
          code.emit(ADD, R8, (long) vectorBytes << inRegisters);
        });
    for (int level = inRegisters + 1; level <= cached; level++) {
      passes(cached, level, true);
    }
  }

  /**
   * The last stages of a merge, from those that span {@code 2^level} vectors, in a cached block.
   */
  private void passes(int cached, int level, boolean mirrored) {
    for (int left = level; left > 0; left -= depth) {
      pass(R11, 1L << (cached - left), left, mirrored && left == level);
    }
  }

  /**
   * Some stages on adjacent spans of {@code 2^level} vectors, taking equally spaced vectors of a
   * span together. A merge begins with a mirrored stage, for which R9 walks the upper half
   * backward.
   */
  private void pass(Gpr start, long spans, int level, boolean mirrored) {
    int stages = Math.min(depth, level);
    long spacing = (long) vectorBytes << (level - stages);
    List<Address> places = new ArrayList<>();
    for (int i = 0; i < 1 << stages; i++) {
      places.add(Address.at(mirrored && i >= 1 << (stages - 1) ? R9 : R8, i * spacing));
    }
    Runnable group =
        () -> {
          List<Vec> vectors = load(places);
          merge(vectors, stages, mirrored);
          store(places, vectors);
          code.emit(ADD, R8, vectorBytes);
          code.emit(ADD, R9, -vectorBytes);
        };
    code.emit(MOV, R8, start);
    Loops.repeat(
        code,
        R10,
        spans,
        () -> {
          code.emit(LEA, R9, Address.at(R8, spacing - vectorBytes));
          Loops.repeat(code, RCX, spacing / vectorBytes, group);
          code.emit(ADD, R8, ((long) vectorBytes << level) - spacing);
        });
  }

  /** The stages within each {@code 2^stages} registers. The last one in the list is spare. */
  private void merge(List<Vec> vectors, int stages, boolean mirrored) {
    int spare = vectors.size() - 1;
    for (int stage = stages - 1; stage >= 0; stage--) {
      int partner = mirrored && stage == stages - 1 ? (2 << stage) - 1 : 1 << stage;
      for (int low = 0; low < spare; low++) {
        int high = low ^ partner;
        if (low < high) {
          code.emit(VMINPD, vectors.get(spare), vectors.get(low), vectors.get(high));
          code.emit(VMAXPD, vectors.get(high), vectors.get(low), vectors.get(high));
          Collections.swap(vectors, low, spare);
        }
      }
    }
  }

  private List<Vec> load(List<Address> places) {
    List<Vec> vectors = new ArrayList<>();
    for (Address place : places) {
      vectors.add(new Vec(vectors.size(), vectorBytes));
      code.emit(VMOVUPS, vectors.getLast(), place);
    }
    vectors.add(new Vec(vectors.size(), vectorBytes));
    return vectors;
  }

  private void store(List<Address> places, List<Vec> vectors) {
    for (int i = 0; i < places.size(); i++) {
      code.emit(VMOVUPS, places.get(i), vectors.get(i));
    }
  }

  /** Rounds up. */
  private static int log2(int count) {
    return Integer.SIZE - Integer.numberOfLeadingZeros(count - 1);
  }
}
