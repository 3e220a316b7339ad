package dev.millrace.backend.cpu.loop;

import dev.millrace.backend.cpu.machine.Reg;

/** The units of work that one call is to do. */
record UnitRange(Reg from, Reg to) {}
