"""Candidate captions, and the reranker that picks one."""
