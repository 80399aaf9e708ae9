"""One public function for each command. These join the stages."""
