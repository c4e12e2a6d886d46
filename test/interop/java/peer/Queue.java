package peer;

/** One queue of a topic. */
record Queue(String broker, int id) {}
