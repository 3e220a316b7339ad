package dev.millrace.engine.model;

import dev.millrace.tensor.Shape;

/**
 * A parameter that has no weight, and so comes with each call.
 *
 * @param position among all of the program's parameters
 */
public record ModelInput(String name, int position, Shape shape) {}
