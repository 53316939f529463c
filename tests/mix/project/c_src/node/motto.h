#define MOTTO "fresh"
