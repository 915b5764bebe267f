-- The project's verdict cache holds these replies.
DROP TABLE align_calls;
